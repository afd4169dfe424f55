"""A kernel's arguments by name, and what it prints."""

import pytest
from support import ints, kernel, values

import reprise as rp


def test_parameters_have_their_names():
    assert [param.name for param in kernel("diff").params] == ["x", "d"]


def test_any_argument_may_go_by_name():
    divide, rest = kernel("divide"), ints(0, 0)
    for results in (
        divide(ints(7, 9), by=2),
        divide(by=2, x=ints(7, 9)),
        divide(ints(7, 9), 2, rest=rest),
    ):
        assert list(map(values, results)) == [[3, 4], [1, 1]]
    assert rest.tolist() == [1, 1]


def test_a_frozen_function_replays_them():
    divide = kernel("divide")
    frozen = rp.freeze(lambda x, n: divide(by=n, x=x)[0])
    assert values(frozen(ints(7, 9), 2)) == [3, 4]
    assert values(frozen(ints(7, 9, 11), 3)) == [2, 3, 3]
    assert len(frozen.recordings) == 1


@pytest.mark.parametrize(
    ("args", "named", "message"),
    [
        ((1, 2), {"z": 3}, "divide has no parameter z; it has x, by, quotient, rest"),
        ((1, 2), {"x": 3}, "parameter x of divide is given by position and by name"),
        ((), {"by": 3}, "parameter x of divide was not given"),
        ((1, 2, 3), {"rest": 4}, "an output goes by its name"),
    ],
)
def test_mistakes_are_named(args, named, message):
    with pytest.raises(rp.ArgumentError, match=message):
        kernel("divide")(*args, **named)


def test_a_parameter_may_share_its_name_with_an_option():
    clash = rp.Kernel("void f(int width, int self, rp::Out<int> y) { y = width - self; }", "f")
    assert values(clash(5, self=1, width=2)) == [4, 4]
    with pytest.raises(rp.ArgumentError, match="pass it by position"):
        clash(self=1, width=2)


def test_each_call_and_trip_prints_once(capfd):
    show = rp.Kernel(r'void f(int64_t n) { printf("%ld\n", n); }', "f")

    @rp.freeze
    def count_up(x, trips):
        def body(x, trip):
            show(trip, width=1)
            return x, trip + 1

        return rp.repeat(trips, body, (x, 0))

    for trips in (2, 3):
        count_up(ints(1), trips)
        assert capfd.readouterr().out.split() == list(map(str, range(trips)))
    assert len(count_up.recordings) == 1


def test_a_struct_may_go_by_name():
    shift = rp.Kernel(
        "struct S { int by; }; void f(S s, int x, rp::Out<int> y) { y = x + s.by; }", "f"
    )
    frozen = rp.freeze(lambda x, options: shift(x=x, s=options))
    assert values(frozen(ints(1), {"by": 2})) == [3]
    assert values(frozen(ints(1, 2), {"by": 5})) == [6, 7]
    assert len(frozen.recordings) == 1
    with pytest.raises(rp.TypeMismatchError, match="f: parameter s"):
        shift(x=ints(1), s={"by": "two"})
