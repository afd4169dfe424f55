"""The examples in Python. Each makes one recording, which is then taken to new problems."""

import runpy
import subprocess
import sys
import zlib

import numpy as np
import pages
import pytest
from support import BUILD, ROOT, run

import reprise as rp


def saved_by(example, tmp_path_factory):
    path = tmp_path_factory.mktemp(example) / "saved.rpr"
    run(sys.executable, ROOT / f"examples/{example}.py", path)
    return path


@pytest.fixture(scope="module")
def solver(tmp_path_factory):
    return saved_by("conjugate_gradient", tmp_path_factory)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    return saved_by("breadth_first_search", tmp_path_factory)


@pytest.mark.parametrize("example", ["quickstart", "conjugate_gradient", "breadth_first_search"])
def test_with_no_path_an_example_leaves_no_file(example, tmp_path):
    script = ROOT / f"examples/{example}.py"
    pages.check_printed(script.read_text(), run(sys.executable, script, cwd=tmp_path), example)
    assert list(tmp_path.iterdir()) == []


def command(file, folder, **inputs):
    words = [BUILD / "bin/reprise", "run", file, "-o", folder]
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            value = folder / f"{name}.npy"
        words += ["-i", f"{name}={value}"]
    return words


def refusal(words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    return done.stderr


def compressed(matrix):
    starts = np.cumsum([0, *np.count_nonzero(matrix, axis=1)], dtype=np.int32)
    return starts, np.nonzero(matrix)[1].astype(np.int32)


def solve(solver, folder, matrix, b, max_trips=1000):
    starts, columns = compressed(matrix)
    arrays = {"starts": starts, "columns": columns, "values": matrix[matrix != 0], "b": b}
    return command(solver, folder, **arrays, tolerance=1e-12, max_trips=max_trips)


def positive_definite(rows):
    rng = np.random.default_rng(rows)
    sparse = rng.normal(size=(rows, rows)) * (rng.random((rows, rows)) < 0.05)
    return sparse @ sparse.T + np.eye(rows), rng.normal(size=rows)


@pytest.mark.parametrize("rows", [0, 1, 7, 200])
def test_the_saved_solver_agrees_with_numpy(solver, tmp_path, rows):
    matrix, b = positive_definite(rows)
    assert "with 0 compiles" in run(*solve(solver, tmp_path, matrix, b))
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), np.linalg.solve(matrix, b), atol=1e-9)


def test_a_right_side_of_zeros_takes_no_trip(solver, tmp_path):
    run(*solve(solver, tmp_path, np.eye(3), np.zeros(3), max_trips=0))
    assert np.load(tmp_path / "x.npy").tolist() == [0, 0, 0]


@pytest.mark.parametrize("system", [positive_definite(200), (np.zeros((2, 2)), np.ones(2))])
def test_a_solve_that_does_not_converge_gives_no_result(solver, tmp_path, system):
    assert "max_trips is 3" in refusal(solve(solver, tmp_path, *system, max_trips=3))
    assert not (tmp_path / "x.npy").exists()


def distances_by_matrix_powers(adjacent, source):
    distances = np.full(len(adjacent), -1)
    reached = np.arange(len(adjacent)) == source
    for level in range(len(adjacent)):
        distances[reached & (distances < 0)] = level
        reached = reached @ adjacent
    return distances


GRAPHS = {
    "one node": (np.zeros((1, 1), bool), 0),
    "a path": (np.eye(50, k=1, dtype=bool), 0),
    "complete": (np.ones((40, 40), bool), 39),
    "random": (np.random.default_rng(1).random((300, 300)) < 0.008, 17),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_the_saved_search_agrees_with_matrix_powers(search, tmp_path, name):
    adjacent, source = GRAPHS[name]
    starts, targets = compressed(adjacent)
    run(*command(search, tmp_path, starts=starts, targets=targets, source=source))
    expected = distances_by_matrix_powers(adjacent, source)
    assert np.load(tmp_path / "distances.npy").tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("source", "last_target", "message"), [(2, 0, "source"), (0, 5, "on trip 1 of")]
)
def test_a_search_refuses_a_node_that_is_not_there(search, tmp_path, source, last_target, message):
    graph = {"starts": np.int32([0, 1, 2]), "targets": np.int32([1, last_target])}
    assert message in refusal(command(search, tmp_path, **graph, source=source))


def projected_by_numpy(u, v):
    def near(field):
        field = np.pad(field, 1, "edge")
        return field[1:-1, :-2], field[1:-1, 2:], field[:-2, 1:-1], field[2:, 1:-1]

    d, p = (near(u)[1] - near(u)[0] + near(v)[3] - near(v)[2]) / 2, np.zeros_like(u)
    for _ in range(40):
        p = (sum(near(p)) - d) / 4
    left, right, up, down = near(p)
    return u - (right - left) / 2, v - (down - up) / 2


@pytest.fixture
def load(monkeypatch):
    """Gives the globals of an example, and leaves no bytecode beside it."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return lambda example: runpy.run_path(ROOT / f"examples/{example}.py")


@pytest.mark.parametrize("example", ["fluid", "particles"])
def test_with_no_path_a_picture_goes_under_build(example, load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load(example)["main"](steps=1)
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.*")] == ["build"]


def drawn_by(example, folder, *arguments):
    """The bytes of its picture's rows, each of which starts with one for PNG's filter."""
    path = folder / "picture.png"
    output = run(sys.executable, "-B", ROOT / f"examples/{example}.py", path, *arguments)
    assert "1 recording and 0 more compiles" in output
    return np.frombuffer(zlib.decompress(path.read_bytes().partition(b"IDAT")[2]), np.uint8)


def test_the_fluids_projection_agrees_with_numpy(load):
    project = rp.freeze(load("fluid")["Fluid"]().project, warn_after=1)
    for shape in ((5, 7), (1, 33), (40, 3), (32, 48)):
        flow = np.random.default_rng(1).normal(size=(2, *shape)).astype(np.float32)
        for u, v in (flow, flow.mT):
            np.testing.assert_allclose(project(u, v), projected_by_numpy(u, v), atol=1e-4)


def test_the_fluid_draws_smoke_that_has_risen(tmp_path):
    red = drawn_by("fluid", tmp_path, 48, 64, 100).reshape(48, 1 + 64 * 3)[:, 1::3]
    # The burners are in the lowest quarter.
    assert red[:28].max() > 100 and red[:, 0].max() < 100


def stepped_by_all_pairs(world, x, v, added_x, added_v):
    x, v = x.astype(float), v.astype(float)
    apart = x[:, None] - x
    distance = np.linalg.norm(apart, axis=2, keepdims=True)
    distance[distance == 0] = world.diameter
    push = apart * world.stiffness / distance + (v - v[:, None]) * world.damping
    v += ((push * np.maximum(world.diameter - distance, 0)).sum(1) + world.gravity) * world.dt
    x += v * world.dt
    return np.vstack([x[x[:, 2] > 0], added_x]), np.vstack([v[x[:, 2] > 0], added_v])


def test_a_step_of_the_particles_agrees_with_all_pairs(load):
    example, random = load("particles"), np.random.default_rng(1)
    particles = example["Particles"]()
    for count, added, cells in ((5, 1, 8), (300, 7, 4), (0, 2, 16), (40, 0, 8)):
        world = example["World"](dt=0.01 + count * 1e-5, stiffness=20.0, cells=cells)
        sizes = (count, count, added, added)
        state = [random.normal(1, 2, (size, 3)).astype(np.float32) for size in sizes]
        expected = stepped_by_all_pairs(world, *state)
        np.testing.assert_allclose(particles.step(world, *state), expected, atol=1e-4)
    assert example["Particles"].step.record_count == 1


def test_the_particles_draw_a_warm_jet_and_a_cold_one(tmp_path):
    pixels = drawn_by("particles", tmp_path, 10, 150).reshape(384, -1)[:, 1:].reshape(384, 512, 3)
    left, right = pixels[:, :256].sum((0, 1)), pixels[:, 256:].sum((0, 1))
    assert left[0] > 1.5 * left[2] and right[2] > 1.5 * right[0]
