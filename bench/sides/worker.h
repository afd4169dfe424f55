// The C++ end of the worker protocol, which harness.py describes.
#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace bench {

// One set of named arrays. A scalar is an array of one.
struct Inputs {
  std::filesystem::path folder;

  template <class T>
  std::vector<T> array(const std::string& name) const {
    std::vector<T> data(std::filesystem::file_size(folder / name) / sizeof(T));
    std::ifstream(folder / name, std::ios::binary)
        .read(reinterpret_cast<char*>(data.data()), std::ssize(data) * sizeof(T));
    return data;
  }

  template <class T>
  T scalar(const std::string& name) const {
    return array<T>(name).at(0);
  }
};

// Does the work for one set of inputs and waits for it. If `result` is not null, which it is while
// timing, the outputs' bytes are appended to it.
using Call = std::function<void(std::string* result)>;
// Prepares a call for each set.
using Case = std::function<std::vector<Call>(const std::vector<Inputs>&)>;

// A case whose sets share nothing.
inline Case each(std::function<Call(const Inputs&)> prepare) {
  return [prepare = std::move(prepare)](const std::vector<Inputs>& sets) {
    std::vector<Call> calls;
    calls.reserve(sets.size());
    for (const Inputs& inputs : sets) calls.push_back(prepare(inputs));
    return calls;
  };
}

inline double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline int serve(int argc, char** argv, const std::map<std::string, Case>& cases,
                 void (*set_threads)(int)) try {
  if (argc != 3 || !cases.contains(argv[1])) throw std::runtime_error("expected CASE FOLDER");
  std::vector<Inputs> sets;
  for (std::filesystem::path path;
       exists(path = std::filesystem::path(argv[2]) / std::to_string(sets.size()));) {
    sets.push_back({path});
  }
  std::vector<Call> calls;
  std::cout << seconds_of([&] { calls = cases.at(argv[1])(sets); }) << '\n' << std::flush;

  std::string command;
  for (int64_t number = 0; std::cin >> command >> number;) {
    std::cout << seconds_of([&] {
      if (command == "threads") {
        set_threads(int(number));
      } else if (command == "save") {
        std::string result;
        calls.at(number)(&result);
        std::ofstream(sets[number].folder / "result", std::ios::binary) << result;
      } else {
        for (int64_t round = 0; round < number; ++round) {
          for (const Call& call : calls) call(nullptr);
        }
      }
    }) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}

}  // namespace bench
