// make_shapes FOLDER: saves grid.rpr, whose inputs have axes, and records.rpr, whose have fields.
#include <cstdio>

#include <reprise/file.hpp>
#include <reprise/shapes.hpp>

namespace {

// Its outputs are u[1:] - u[:-1] + rows, u.T, u[0, 0], the sorted u.T, and the first `rows` of u.
// It sets the first column of `marks` to the size `n`.
rp::Recording record_grid(rp::Stream& stream) {
  const rp::Kernel rise(stream.device(), R"(
    void rise(rp::Index2 at, rp::View<const int, 2> u, int bias, rp::Out<int> v) {
      v = u(at.i + 1, at.j) - u[at] + bias;
    })",
                        "rise");
  const auto square = [&] {
    return rp::reshape(stream, stream.from_host(std::vector(4, 0)), {2, 2});
  };
  const rp::Buffer u = square();
  const rp::Buffer marks = square();
  const rp::Buffer rows = rp::reshape(stream, stream.from_host(std::vector{1}), {});
  const std::vector<rp::Value> inputs =
      stream.freeze_start({{"u", u}, {"rows", rows}, {"marks", marks}, {"n", rp::Size(1)}});
  const rp::Sizes shape = rp::shape(stream, u);
  const rp::Buffer rises = rp::launch(stream, rise, {u, rows}, {shape[0] - 1, shape[1]})[0];
  const rp::Buffer turned = rp::permute(stream, u, {1, 0});
  stream.fill(rp::select(stream, marks, 1, 0), inputs[3]);
  return stream.freeze_stop(
      {{"rises", rises},
       {"turned", turned},
       {"corner", rp::select(stream, rp::select(stream, u, 0, 0), 0, 0)},
       {"sorted", stream.sort(turned)},
       {"top", rp::slice(stream, u, 0, 0, stream.size_from_element(rows, 0, shape[0]))}});
}

rp_type record_type(size_t bytes, const std::vector<rp_record_field>& fields) {
  rp_type type = -1;
  rp::check(rp_type_record(bytes, fields.data(), fields.size(), &type));
  return type;
}

// Its output is a copy of cells.T.
rp::Recording record_records(rp::Stream& stream) {
  const rp_type tag = record_type(2, {{"día", 0, RP_U8}});
  const rp_type cell =
      record_type(24, {{"id", 0, RP_U8}, {"at", 4, RP_F32, {2, {2, 2}}}, {"tag", 20, tag}});
  const rp::Buffer cells = rp::create(stream, cell, {1, 1});
  stream.freeze_start({{"cells", cells}});
  return stream.freeze_stop({{"turned", stream.copy(rp::permute(stream, cells, {1, 0}))}});
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  rp::Stream stream;
  const std::string folder = argv[1];
  rp::save(record_grid(stream), folder + "/grid.rpr");
  rp::save(record_records(stream), folder + "/records.rpr");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
