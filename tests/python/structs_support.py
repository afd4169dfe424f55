"""Structs that are filled by name, for a test file to run on its device."""

import collections
import dataclasses
import enum

import numpy as np
import pytest

import reprise as rp

F = np.float32

SOURCE = """
enum class Mode : uint8_t { kOff, kOn = 200 };
struct Light { rp::vec2f at; double power; };
struct Scene {
  Mode mode;
  int16_t counts[2];
  Light light;
  rp::mat2f turn;
  union { int whole; float part; };
  bool is_lit;
};
void look(rp::Index i, const Scene& s, rp::Out<double> y) {
  const double all[] = {double(s.mode), double(s.counts[0]), double(s.counts[1]), s.light.at.x,
                        s.light.at.y, s.light.power, s.turn(0, 1), s.part, double(s.is_lit)};
  y = all[i];
}
struct Step { float dt; int repeats; rp::vec3f wind; };
void blow(const Step& s, float x, rp::Out<float> y) { y = x + s.dt * s.repeats * sum(s.wind); }
void shift(rp::vec3f by, float x, rp::Out<float> y) { y = x + dot(by, rp::vec3f(1, 10, 100)); }
struct Tables { rp::Ref<const int> from; int* to; const Light* lights; const float* unused; };
void move(rp::Index i, const Tables& t) { t.to[i] = t.from[i] * t.lights[1].power + !t.unused; }
"""


class Mode(enum.Enum):
    OFF = 0
    ON = 200


@dataclasses.dataclass
class Step:
    # Not in the struct's order.
    wind: object = (1.0, 2.0, 3.0)
    repeats: object = 2
    dt: object = 0.5


Light = collections.namedtuple("Light", "power at")
STEP = np.dtype([("dt", "f8"), ("repeats", "u1"), ("wind", "f4", 3)])


def as_record(step):
    return np.array([(step.dt, step.repeats, step.wind)], STEP)[0]


def with_array(step):
    return dataclasses.replace(step, wind=np.array(step.wind))


FORMS = [lambda step: step, dataclasses.asdict, as_record, with_array]


class StructChecks:
    device = "cpu"

    def kernel(self, name):
        return rp.Kernel(SOURCE, name, device=self.device)

    def put(self, array):
        return rp.asarray(array, device=self.device)

    def test_members_of_every_kind_are_filled_by_name(self):
        scene = {
            "is_lit": True,
            "part": 0.25,
            "turn": np.array([[1, 2], [3, 4]]),
            "light": Light(0.1, [5, 6.5]),
            "counts": (-7, 8),
            "mode": Mode.ON,
        }
        out = self.kernel("look")(scene, self.put(np.zeros(9)))
        assert out.numpy().tolist() == [200, -7, 8, 5, 6.5, 0.1, 2, 0.25, 1]

    @pytest.mark.parametrize("form", FORMS)
    def test_frozen_its_numbers_are_inputs(self, form):
        blow, x = self.kernel("blow"), self.put(F([1, 2]))
        frozen = rp.freeze(lambda step, x: blow(step, x))
        for step in (Step(), Step((0.0, 4.0, 4.0), 3, 0.25), Step((1.0, 1.0, -9.0), 1, 2.0)):
            change = step.dt * step.repeats * sum(step.wind)
            for function in (blow, frozen):
                assert function(form(step), x).numpy().tolist() == [1 + change, 2 + change]
        assert (frozen.record_count, len(frozen.recordings), list(frozen.reasons)) == (1, 1, [])

    @pytest.mark.parametrize("form", FORMS)
    def test_a_saved_function_takes_them_too(self, form, tmp_path):
        blow, x = self.kernel("blow"), self.put(F([1]))
        frozen = rp.freeze(lambda step, x: blow(step, x))
        frozen(form(Step()), x)
        frozen.recordings[0].save(tmp_path / "blow.rpr")
        loaded = rp.load(tmp_path / "blow.rpr")
        assert loaded(form(Step((0.0, 4.0, 4.0), 3, 0.25)), x).item() == 7

    def test_a_number_that_stops_fitting_is_an_error(self):
        blow, x = self.kernel("blow"), self.put(F([1]))
        frozen = rp.freeze(lambda step, x: blow(step, x))
        frozen(Step(), x)
        for step in (Step(repeats=2**31), Step(dt=1e39)):
            with pytest.raises(rp.SizeOverflowError, match="does not fit"):
                frozen(step, x)

    def test_a_member_may_be_computed_on_the_device(self):
        blow, x = self.kernel("blow"), self.put(F([1, 2]))
        frozen = rp.freeze(
            lambda x, a: blow(Step(dt=rp.reduce(x), repeats=x.width, wind=[a, 0, a]), x)
        )
        assert frozen(x, 1.0).numpy().tolist() == [13, 14]
        assert frozen(self.put(F([5])), 2.0).numpy().tolist() == [25]
        assert frozen.record_count == 1

    def test_a_vector_takes_a_tuple(self):
        shift, x = self.kernel("shift"), self.put(F([0, 1000]))
        frozen = rp.freeze(lambda by, x: shift(by, x))
        assert shift((1, 2, 3), x).numpy().tolist() == [321, 1321]
        assert [frozen((z, 0.0, z), x).numpy()[0] for z in (1.0, 2.0)] == [101, 202]
        assert frozen.record_count == 1

    def test_pointers_and_refs_take_arrays(self):
        move = self.kernel("move")

        def body(source, to, power):
            lights = [Light(0, (0, 0)), Light(power, (0, 0))]
            move({"from": source, "to": to, "lights": lights, "unused": None}, width=to.width)

        frozen = rp.freeze(body)
        for function, count in ((body, 2), (frozen, 2), (frozen, 3)):
            to = self.put(np.zeros(count, np.int32))
            function(self.put(np.arange(count, dtype=np.int32)), to, float(count))
            assert to.numpy().tolist() == [1 + count * i for i in range(count)]
        assert frozen.record_count == 1

    @pytest.mark.parametrize(
        ("step", "message"),
        [
            ({"dt": 1, "wind": (1, 2, 3)}, "member repeats is given no value"),
            ({**vars(Step()), "rain": 1}, "has no member rain"),
            (Step(repeats=1.5), "member repeats must be int32 but is float"),
            (Step(wind=(1, 2)), "member wind takes 3 items but is given 2"),
            (Step(wind=(1, 2, "3")), r"member wind\[2\] must be float32 but is str"),
            (Step(wind=3), "member wind takes 3 items but is int"),
            ((0.5, 2, (1, 2, 3)), "takes a dataclass, a dict or a NumPy record but is tuple"),
        ],
    )
    def test_a_misfit_is_named(self, step, message):
        blow = self.kernel("blow")
        for function in (blow, rp.freeze(lambda step, x: blow(step, x))):
            with pytest.raises(rp.TypeMismatchError, match=message):
                function(step, self.put(F([1])))
