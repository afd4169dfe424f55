# Prints the benchmarks' logs as tables, or with -v summary=1 as a few lines of totals.
#
# A log is named PART.log, or PART-no-MECHANISM.log if that mechanism was disabled. A row in it has
# these fields: "row", name, microseconds, baseline, its microseconds, the least speed ratio that is
# aimed for or 0, and "right" or what was wrong. With -v simulated=1 no time is judged. A line of "note"
# and a text is printed after the tables.
BEGIN {
  FS = "\t"
  # Two times that differ by less are called level.
  NOISE = 1.03
}

function append_once(list, item) {
  if (!((list, item) in is_listed)) items[list, ++size[list]] = item
  is_listed[list, item] = 1
}

$1 == "note" { append_once("notes", $2) }

$1 == "row" {
  part = FILENAME
  sub(/^.*\//, "", part)
  sub(/\.log$/, "", part)
  mechanism = ""
  if (match(part, /-no-/)) {
    mechanism = substr(part, RSTART + RLENGTH)
    part = substr(part, 1, RSTART - 1)
    append_once("mechanisms", mechanism)
    append_once(part " mechanisms", mechanism)
  }
  append_once("parts", part)
  # A name comes once for each of its baselines.
  key = $2 FS (++seen[FILENAME, $2])
  append_once(part " rows", key)
  rows[part, mechanism, key] = $0
}

# The row's time without the mechanism, and how many times as long that is.
function beside(part, mechanism, key, usual,    other, ratio) {
  if (!((part, mechanism, key) in rows)) return "-"
  split(rows[part, mechanism, key], other)
  if (other[7] == "WRONG") return other[7]
  if (usual[7] == "" || usual[7] == "WRONG") return sprintf("%.1f", other[3])
  ratio = other[3] / usual[3]
  if (key ~ /\t1$/) ++outcomes[mechanism, (ratio > NOISE) - (ratio < 1 / NOISE)]
  return sprintf("%.1f %5.2fx", other[3], ratio)
}

function verdict(row,    is_met) {
  if (row[7] != "right") return row[7]
  if (simulated || row[6] == 0) return ""
  if (row[4] == "") return "no baseline"
  is_met = row[5] / row[3] >= row[6]
  ++targets
  targets_met += is_met
  return sprintf("%.2fx %s", row[6], is_met ? "met" : "MISSED")
}

function show(name, micros, baseline, baseline_micros, speed, target, others,    line) {
  line = sprintf("%-26s %8s  %-14s %8s %7s  %-13s%s", name, micros, baseline, baseline_micros,
                 speed, target, others)
  sub(/ +$/, "", line)
  if (!summary) print line
}

function show_row(part, key,    row, name, others, i) {
  split((part, "", key) in rows ? rows[part, "", key] : "", row)
  for (i = 1; i <= size[part " mechanisms"]; ++i) {
    others = others sprintf("%18s", beside(part, items[part " mechanisms", i], key, row))
  }
  name = substr(key, 1, index(key, FS) - 1)
  if (row[7] == "") show(name, "-", "", "", "", "", others)
  else if (row[4] == "") show(name, sprintf("%.1f", row[3]), "", "", "", verdict(row), others)
  else show(name, sprintf("%.1f", row[3]), row[4], sprintf("%.1f", row[5]),
            sprintf("%.2fx", row[5] / row[3]), verdict(row), others)
}

function show_part(part,    others, i) {
  for (i = 1; i <= size[part " mechanisms"]; ++i) {
    others = others sprintf("%18s", "no " items[part " mechanisms", i])
  }
  if (!summary) print ""
  show("[" part "]", "us", "Baseline", "us", "Speed", "Target", others)
  for (i = 1; i <= size[part " rows"]; ++i) show_row(part, items[part " rows", i])
}

END {
  for (p = 1; p <= size["parts"]; ++p) show_part(items["parts", p])
  for (n = 1; !summary && n <= size["notes"]; ++n) print (n == 1 ? "\n" : "") items["notes", n]
  if (!summary || simulated) exit
  if (targets) printf "Targets: %d of %d met\n", targets_met, targets
  for (m = 1; m <= size["mechanisms"]; ++m) {
    mechanism = items["mechanisms", m]
    printf "%s: faster in %d rows, level in %d, slower in %d\n", mechanism, outcomes[mechanism, 1],
           outcomes[mechanism, 0], outcomes[mechanism, -1]
  }
}
