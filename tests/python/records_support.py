"""Arrays whose elements are vectors, matrices or structs, for a test file to run on its device."""

import functools
import json
import pickle

import numpy as np
import pytest

import reprise as rp

F = np.float32

SOURCE = """
using rp::vec3f;
void push(vec3f x, vec3f v, float dt, rp::Out<vec3f> y) { y = x + v * dt; }
void nudge(vec3f& x, const vec3f& by) { x += by; }
void norm(vec3f x, rp::Out<float> y) { y = sum(abs(x)); }
void twice(float x, rp::Out<float> y) { y = 2 * x; }
void swap_rows(float& x, vec3f v) { x = v.x; }
void turn(rp::mat2d m, rp::vec2d x, rp::Out<rp::vec2d> y, rp::Out<rp::mat2d> t) {
  y = m * x;
  t = transpose(m);
}
void pick(int k, rp::Span<const vec3f> from, rp::Out<vec3f> to) { to = from[k] + from.size(); }
void deposit(int k, vec3f x, rp::Span<vec3f> a, rp::Span<vec3f> b, rp::Span<vec3f> c) {
  a[k] += x;
  b.atomic_add(k, x);
  c[k].x += x.x, c[k][1] += x.y;
  vec3f& last = c[k];
  last.z += x.z;
}
void blur(rp::Index2 at, rp::View<const vec3f, 2> u, rp::View<vec3f, 1> rows, rp::Out<vec3f> v) {
  v = u[at] + u(at.i + 1, at.j + 1) * u.size();
  rows(at.i) += u[at];
}

enum class Kind : uint8_t { kDust, kRock };
struct Tally { int16_t hits[2]; void add(int n) { hits[1] += n; } };
struct Body {
  vec3f at;
  Kind kind;
  Tally tally;
  double mass;
  void grow(double by) { mass += by; }
};
void weigh(const Body& b, rp::Out<double> y) {
  y = b.mass * b.at.z + int(b.kind) + b.tally.hits[1];
}
void fall(Body& b, float by) { b.at.z -= by; }
void heavier(Body b, double by, rp::Out<Body> out) { b.grow(by), out = b; }
void spawn(rp::Index i, rp::Out<Body> out) {
  if (i > 0) out = {vec3f(i), Kind::kRock, {{1, 2}}, 0.5};
}
void hit(int k, rp::Span<Body> bodies) {
  bodies[k].grow(1), bodies[k].tally.add(2), ++bodies[k].at.x;
}
void corner(rp::View<const Body, 2> grid, rp::Out<Body> out) { out = grid(1, 2); }
struct Scene { rp::Ref<const Body> bodies; const Body* first; rp::Ref<const vec3f> winds; };
void look(int k, Scene s, rp::Out<double> y) {
  y = s.bodies[k].mass + s.first->at.y + s.winds[k].z * s.winds.size();
}
"""
ODD_SIZES = """
struct Big { float a[256]; };
struct Pixel { uint8_t r, g, b; };
struct alignas(16) Wide { rp::half h; bool is_set; };
void f(Big big, Pixel& pixel, int k, rp::Span<Big> bigs, rp::Span<Wide> wides,
       rp::Span<rp::mat2f> sums) {
  pixel.g += big.a[255];
  bigs[k].a[200 + k] += 1;
  wides[k].h += 2;
  sums.atomic_add(k, rp::mat2f::identity());
  sums[k] += rp::mat2f(0, 3, 0, 0);
}
"""
FIELDS = [("at", F, 3), ("kind", "i1"), ("tally", [("hits", "i2", 2)]), ("mass", "f8")]
BODY = np.dtype(FIELDS, align=True)


def numbers(*shape, dtype=F):
    """Small whole ones, so that arithmetic on them is exact."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def bodies(*shape, dtype=BODY):
    made = np.zeros(shape, dtype)
    made["at"], made["mass"] = numbers(*shape, 3), numbers(*shape)
    made["kind"], made["tally"]["hits"] = numbers(*shape) > 0, numbers(*shape, 2)
    return made


def weights(b):
    return b["mass"] * b["at"][..., 2] + b["kind"] + b["tally"]["hits"][..., 1]


def same(array, expected):
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


def launches(frozen):
    return len(frozen.recordings[0].describe(plan=True)["plan"]["steps"])


@functools.cache
def compiled(name, device):
    return rp.Kernel(SOURCE, name, device=device)


# Each takes an array of shape (6, 4, 3), of NumPy's or ours, and gives one of vectors.
VIEWS = {
    "whole": lambda x: x,
    "rows": lambda x: x.reshape(-1, 3),
    "steps": lambda x: x[::-2, 1:],
    "column": lambda x: x[:, 2],
    "reversed": lambda x: x[..., ::-1],
    "planes": lambda x: x.reshape(3, 24).T,
    "part of rows": lambda x: x.reshape(-1, 4)[:, 1:],
    "one": lambda x: x[1:2, 3],
    "none": lambda x: x[:0],
}


class RecordChecks:
    device = "cpu"

    def kernel(self, name):
        return compiled(name, self.device)

    def put(self, array):
        return rp.asarray(array.copy(), device=self.device)

    @pytest.mark.parametrize("name", VIEWS)
    def test_vectors_are_read_and_written_through_any_view(self, name):
        view, push, nudge = VIEWS[name], self.kernel("push"), self.kernel("nudge")

        def body(x, v):
            y = push(x, v, 2.0)
            nudge(x, v)
            return y

        inside = rp.freeze(lambda x, v: body(view(x), view(v)), strict=True)
        outside = rp.freeze(body, strict=True)
        x, v = numbers(6, 4, 3), numbers(72).reshape(6, 4, 3)
        changed = x.copy()
        view(changed)[...] += view(v)
        for function in (body, outside, outside, inside, inside):
            given = self.put(x), self.put(v)
            y = function(*given) if function is inside else function(*map(view, given))
            same(y, view(x) + 2 * view(v))
            same(given[0], changed)

    def test_one_recording_serves_every_broadcast(self):
        push = self.kernel("push")
        frozen = rp.freeze(lambda x, v, dt: push(push(x, v, dt), v, dt), strict=True)
        for shapes in [
            [(2, 3), (2, 3), (2, 3)],
            [(3, 1), (1, 70), (1, 1)],
            [(1, 1), (3, 60), (3, 1)],
        ]:
            x, v, dt = numbers(*shapes[0], 3), numbers(*shapes[1], 3), numbers(*shapes[2])
            same(frozen(*map(self.put, (x, v, dt))), x + 2 * v * dt[..., None])
        assert frozen.record_count == 1
        x, v = numbers(300, 3), numbers(3)
        same(push(self.put(x), self.put(v), 1), x + v)
        same(push(self.put(x), (1, 2, 3), 1), x + F([1, 2, 3]))

    def test_a_chain_of_vectors_is_one_kernel(self):
        push, norm = self.kernel("push"), self.kernel("norm")
        frozen = rp.freeze(lambda x, v: rp.reduce(norm(push(push(x, v, 1), x, 2))), strict=True)
        for x, v in [(numbers(n, 3), numbers(m, 3)) for n, m in ((2, 2), (700, 700), (200, 1))]:
            assert frozen(self.put(x), self.put(v)).item() == abs(3 * x + v).sum()
        assert (frozen.record_count, launches(frozen)) == (1, 1)

    def test_a_buffer_may_be_vectors_to_one_kernel_and_numbers_to_the_next(self):
        push, twice = self.kernel("push"), self.kernel("twice")

        @rp.freeze(strict=True)
        def body(x, dt):
            y = push(twice(x), rp.full(x.shape, 1, F), dt)
            return rp.reduce(y), twice(push(x, x, 1))

        for x, dt in ((numbers(3, 3), numbers(3, 3)), (numbers(5, 3), numbers(2, 5))):
            for _ in range(2):
                total, doubled = body(self.put(x), self.put(dt))
                assert total.item() == (2 * x + dt[..., None]).sum()
                same(doubled, 4 * x)
        square = self.put(numbers(3, 3))
        with pytest.raises(rp.GuardError, match="overlap"):
            self.kernel("swap_rows")(square, square)

    def test_matrices_take_two_axes(self):
        turn = self.kernel("turn")
        frozen = rp.freeze(lambda m, x: turn(m, x), strict=True)
        m, x = numbers(5, 2, 2, dtype=float), numbers(4, 5, 2, dtype=float)
        for function in (turn, frozen, frozen):
            for order in ((0, 1, 2), (0, 2, 1)):
                y, t = function(self.put(m).permute(*order), self.put(x))
                own = m.transpose(order)
                same(y, np.einsum("nij,knj->kni", own, x))
                same(t, np.broadcast_to(own.swapaxes(1, 2), (4, 5, 2, 2)))
        same(turn(((0, 1), (2, 0)), self.put(x))[0], x[..., ::-1] * [1, 2])

    def test_the_last_axes_must_be_the_elements(self):
        norm, pick = self.kernel("norm"), self.kernel("pick")
        frozen = rp.freeze(lambda x: norm(x), strict=True)
        frozen(self.put(numbers(2, 3)))
        for x in (numbers(3, 2), numbers(3, 1), numbers(6)):
            for function in (norm, frozen, functools.partial(pick, 0, width=1)):
                with pytest.raises(rp.GuardError, match=r"shape \(\.\.\., 3\)"):
                    function(self.put(x))
        with pytest.raises(rp.TypeMismatchError, match=r"shape \(\.\.\., 2, 2\)"):
            self.kernel("turn")(self.put(np.zeros(4)), self.put(np.zeros(2)))
        for x in (numbers(4, 3, dtype=float), numbers(4, 3, dtype="u1"), 1.0):
            with pytest.raises(rp.TypeMismatchError):
                norm(x if type(x) is float else self.put(x), width=4)

    def test_a_span_counts_and_checks_whole_vectors(self):
        pick, x = self.kernel("pick"), numbers(2, 2, 3)
        same(pick(self.put(np.int32([3, 0])), self.put(x)), x.reshape(4, 3)[[3, 0]] + 4)
        with pytest.raises(rp.DataError, match="out of range"):
            pick(self.put(np.int32([4])), self.put(x)).wait()

    def test_no_update_of_a_component_is_lost(self):
        count = 200_000 if self.device == "cpu" else 300
        keys, x = np.arange(count, dtype=np.int32) % 3, numbers(count, 3)
        totals = [self.put(np.zeros((3, 3), F)) for _ in range(3)]
        self.kernel("deposit")(self.put(keys), self.put(x), *totals)
        for each in totals:
            same(each, np.stack([x[key::3].sum(0) for key in range(3)]))

    @pytest.mark.parametrize("name", ["whole", "steps", "reversed"])
    def test_a_view_of_vectors_has_the_leading_axes(self, name):
        blur, whole = self.kernel("blur"), numbers(6, 4, 3)

        def body(u):
            height, width, _ = u.shape
            rows = rp.zeros((height - 1, 3), F, u.device)
            return blur(u, rows, shape=(height - 1, width - 1)), rows

        u, frozen = VIEWS[name](whole), rp.freeze(body, strict=True)
        for function in (body, frozen, frozen):
            v, rows = function(VIEWS[name](self.put(whole)))
            same(v, u[:-1, :-1] + u[1:, 1:] * (u.size // 3))
            same(rows, u[:-1, :-1].sum(1))

    def test_a_parameter_tells_the_dtype_of_its_elements(self):
        assert [each.element for each in self.kernel("heavier").params] == [BODY, float, BODY]
        assert self.kernel("pick").params[1].element == np.dtype((F, 3))
        assert self.kernel("look").params[1].element is None

    def test_records_are_read_changed_and_made(self):
        b = bodies(2, 5)
        given = self.put(b)
        assert (given.shape, given.dtype) == ((2, 5), BODY)
        same(self.kernel("weigh")(given), weights(b))
        same(self.kernel("weigh")(given.T[::2]), weights(b.T[::2]))
        self.kernel("fall")(given[:, 1::2], 2)
        b["at"][:, 1::2, 2] -= 2
        same(given, b)
        same(rp.copy(given.T), b.T)
        same(self.kernel("corner")(given[:, ::-1], rp.empty(1, BODY, self.device)), b[1, 2:3])
        same(pickle.loads(pickle.dumps(given)), b)
        made = np.array([(0, 0, (0,), 0), (1, 1, ([1, 2],), 0.5)], BODY)
        same(self.kernel("spawn")(rp.empty(2, BODY, self.device)), made)
        same(rp.zeros(3, BODY, self.device), np.zeros(3, BODY))

    def test_records_go_through_loops_and_files(self, tmp_path):
        heavier, fall, weigh = map(self.kernel, ("heavier", "fall", "weigh"))

        @rp.freeze(strict=True, check=True)
        def body(b, trips):
            (b,) = rp.repeat(trips, lambda b: (heavier(heavier(b, 1), 2),), (b[::-1],))
            fall(b, 1)
            return b, weigh(b)

        body(self.put(bodies(2)), 1)
        body.recordings[0].save(tmp_path / "bodies.rpr")
        loaded = rp.load(tmp_path / "bodies.rpr")
        assert loaded.inputs[0].dtype == loaded.outputs[0].dtype == BODY
        assert "mass: f64 at 24" in json.dumps(loaded.describe())
        for function in (body, loaded):
            expected = bodies(200)[::-1]
            expected["mass"] += 12
            expected["at"][:, 2] -= 1
            b, y = function(self.put(bodies(200)), 4)
            same(b, expected)
            same(y, weights(expected))
        assert body.record_count == 1
        with pytest.raises(rp.TypeMismatchError, match="mass: f64 at 17"):
            loaded.replay([self.put(bodies(2, dtype=FIELDS)), 1])

    def test_one_record_broadcasts(self):
        heavier, b, by = self.kernel("heavier"), bodies(1), numbers(300, dtype=float)
        expected = b.repeat(300)
        expected["mass"] += by
        for given in (self.put(b), b[0]):
            same(heavier(given, self.put(by)), expected)

    def test_no_update_of_a_member_is_lost(self):
        count = 30_000 if self.device == "cpu" else 300
        b, hit = bodies(3), self.kernel("hit")
        given = self.put(b)
        hit(self.put(np.arange(count, dtype=np.int32) % 3), given)
        b["mass"] += count // 3
        b["at"][:, 0] += count // 3
        b["tally"]["hits"][:, 1] += count // 3 * 2
        same(given, b)
        whole = self.put(b)
        with pytest.raises(rp.DataError, match="out of range"):
            hit(self.put(np.int32([1, -1])), whole[1:2]) or whole.wait()

    def test_elements_of_the_largest_size_and_of_odd_ones(self):
        f = rp.Kernel(ODD_SIZES, "f", device=self.device)
        big, pixels, bigs, wides, sums = (
            np.zeros(count, f.params[param].element)
            for param, count in ((0, 1), (1, 9), (3, 2), (4, 2), (5, 2))
        )
        big["a"][0, 255] = 7
        changed = [pixels, bigs, wides, sums]
        given = list(map(self.put, changed))
        f(self.put(big), given[0][::2], 1, *given[1:])
        pixels["g"][::2], bigs["a"][1, 201], wides["h"][1], sums[1] = 7, 5, 10, [[5, 15], [0, 5]]
        for array, expected in zip(given, changed, strict=True):
            same(array, expected)
        with pytest.raises(rp.DataError, match="out of range"):
            f(self.put(big), given[0], 2, *given[1:]) or given[0].wait()

    def test_a_dry_run_and_a_description_know_vectors(self):
        frozen = rp.freeze(lambda x: self.kernel("push")(x, (1, 2, 3), 1), strict=True)
        frozen(self.put(numbers(2, 3)))
        (recording,) = frozen.recordings
        assert recording.dry_run((9, 3)).output_shapes == {"out": (9, 3)}
        with pytest.raises(rp.GuardError, match="x has extent 4 along axis 1"):
            recording.dry_run((9, 4))
        first = recording.describe()["kernels"][0]["params"][0]
        assert first == {"name": "x", "kind": "value", "type": "f32", "element_shape": [3]}

    def test_a_struct_may_address_records_and_vectors(self):
        b, winds, look = bodies(3), numbers(2, 3), self.kernel("look")
        scene = {"bodies": self.put(b), "first": self.put(b), "winds": self.put(winds)}
        same(
            look(self.put(np.int32([0, 1])), scene), b["mass"][:2] + b["at"][0, 1] + winds[:, 2] * 2
        )
        with pytest.raises(rp.DataError, match="rp::Ref"):
            look(self.put(np.int32([2])), scene).wait()
        with pytest.raises(rp.TypeMismatchError, match="offset 13"):
            look(0, scene | {"first": self.put(bodies(3, dtype=FIELDS))}, width=1)

    @pytest.mark.parametrize(
        ("dtype", "message"),
        [
            (np.dtype(FIELDS), "field tally is at offset 13 but the member is at 14.*align=True"),
            (np.dtype(FIELDS[:3], align=True), "no field mass"),
            (np.dtype([*FIELDS, ("age", "i8")], align=True), "no member age"),
            (np.dtype([*FIELDS[:3], ("mass", "i8")], align=True), "mass is i64 but .* is f64"),
            (np.dtype([("at", F, 2), *FIELDS[1:]]), r"at is f32\[2\] but the member is f32\[3\]"),
            (
                np.dtype([*FIELDS[:2], ("tally", [("hits", "u2", 2)]), FIELDS[3]], align=True),
                r"field tally.hits is u16\[2\]",
            ),
            (
                np.dtype({name: BODY.fields[name] for name in BODY.names} | {"end": ("u1", 39)})[
                    list(BODY.names)
                ],
                "each has 40 bytes where the compiler has 32",
            ),
            (np.dtype(float), "f64"),
        ],
    )
    def test_records_are_checked_field_by_field(self, dtype, message):
        weigh = self.kernel("weigh")
        frozen = rp.freeze(lambda b: weigh(b))
        frozen(self.put(bodies(2)))
        for function in (weigh, frozen, lambda b: self.kernel("hit")(0, b, width=1)):
            with pytest.raises(rp.TypeMismatchError, match=message):
                function(rp.asarray(np.zeros(2, dtype), device=self.device))

    def test_ops_on_numbers_refuse_records(self):
        given = self.put(bodies(1))
        for function in (rp.reduce, rp.prefix_reduce, rp.compress, rp.sort):
            with pytest.raises(rp.TypeMismatchError):
                function(given)
        with pytest.raises(rp.Error, match="0"):
            rp.fill(given, 1)
        with pytest.raises(rp.TypeMismatchError):
            rp.cond(given, lambda: (), lambda: ())

    @pytest.mark.parametrize(
        ("members", "message"),
        [("int* p;", "p is an address"), ("int a : 3;", "bit-field"), ("char a[1025];", "1024")],
    )
    def test_some_structs_cannot_be_elements(self, members, message):
        with pytest.raises(rp.CompileError, match=message):
            rp.Kernel(f"struct S {{ {members} }}; void f(S& s) {{}}", "f", device=self.device)
