"""Finds each node's distance from a source, or -1. One recording serves every graph.

    python examples/breadth_first_search.py bfs.rpr
    reprise run bfs.rpr -i starts=starts.npy -i targets=targets.npy -i source=0 -o found

The edges from node `u` lead to `targets[starts[u]:starts[u + 1]]`, as in a CSR matrix.
"""

import collections
import sys

import numpy as np

import reprise as rp

SOURCE = """
using Ints = rp::Span<const int>;

void begin(rp::Index node, int source, rp::Out<int> distance) {
  distance = node == source ? 0 : -1;
}

// Of all the edges that reach a new node, only one wins the exchange and appends it.
void expand(int node, Ints starts, Ints targets, int level, rp::Span<int> distances,
            rp::Span<int> found, rp::Span<int> count) {
  for (int k = starts[node], end = starts[node + 1]; k < end; ++k) {
    const int target = targets[k];
    if (distances.atomic_compare_exchange(target, -1, level) == -1) {
      found[count[0]++] = target;
    }
  }
}
"""


def make_search(*, unchecked: bool = False) -> rp.Frozen[dict[str, rp.Array]]:
    begin, expand = (rp.Kernel(SOURCE, name, unchecked=unchecked) for name in ("begin", "expand"))

    @rp.freeze(strict=True)
    def search(starts: rp.Array, targets: rp.Array, source: int) -> dict[str, rp.Array]:
        nodes = starts.width - 1
        rp.require(source, ">=", 0)
        rp.require(source, "<", nodes)
        distances = begin(source, width=nodes)

        def step(frontier: rp.Array, level: int) -> tuple[rp.Array, int]:
            found, count = rp.empty(nodes, np.int32), rp.full(1, 0, np.int32)
            expand(frontier, starts, targets, level, distances, found, count)
            return found.view(0, rp.count(count, 0, nodes)), level + 1

        rp.while_loop(
            lambda frontier, _: frontier.width > 0,
            step,
            (rp.full(1, source, np.int32), 1),
            bounds=(nodes, None),
            max_trips=nodes,
        )
        return {"distances": distances}

    return search


def search_with_a_queue(edges: list[list[int]], source: int) -> list[int]:
    distances, queue = {source: 0}, collections.deque([source])
    while queue:
        node = queue.popleft()
        for target in edges[node]:
            if target not in distances:
                distances[target] = distances[node] + 1
                queue.append(target)
    return [distances.get(node, -1) for node in range(len(edges))]


def main(path: str | None = None) -> None:
    search, rng = make_search(), np.random.default_rng(0)
    graphs = {
        "a ring": [[(node + 1) % 300] for node in range(300)],
        "a tree": [[2 * node + 1, 2 * node + 2] if node < 511 else [] for node in range(1023)],
        "a random graph": [rng.integers(0, 5000, size).tolist() for size in rng.poisson(4, 5000)],
    }
    for source, (name, edges) in enumerate(graphs.items()):
        starts = np.cumsum([0, *map(len, edges)], dtype=np.int32)
        targets = np.array([target for each in edges for target in each], np.int32)
        distances = search(starts, targets, source)["distances"].numpy()
        assert distances.tolist() == search_with_a_queue(edges, source)
        print(f"{name}: {distances.max()} levels, as a plain queue finds")

    (recording,) = search.recordings
    if path is not None:
        recording.save(path)
        print(f"saved the one recording as {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
