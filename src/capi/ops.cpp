#include "capi/handles.h"
#include "graph/limits.h"

namespace reprise {

void clear_results(std::span<const rp_value> args) {
  for (const rp_value& arg : args) {
    if (arg.kind == RP_KIND_NEW) clear(arg.as.result);
  }
}

Results issue_op(Stream& stream, const OpKind& op, const Arguments& args) {
  absl::InlinedVector<rp_buffer**, 4> destinations;
  for (const Argument& arg : args) {
    if (arg.value.kind == RP_KIND_NEW) destinations.push_back(arg.value.as.result);
  }
  Results results = stream.issue(op, args);
  for (size_t i = 0; i < destinations.size(); ++i) {
    // Two destinations may name one variable.
    rp_buffer_release(std::exchange(*destinations[i], to_handle(results[i].detach())));
  }
  results.erase(results.begin(), results.begin() + std::ssize(destinations));
  return results;
}

Arguments launch_arguments(const AnyKernel& kernel, const rp_value* args, size_t arg_count) {
  const size_t expected = base_of(kernel).arguments().size();
  if (arg_count != expected) {
    fail(RP_ERROR_ARGUMENT, name_of(kernel), " takes ", expected, " arguments but was given ",
         arg_count);
  }
  Arguments all;
  for (const rp_value& arg : required(args, arg_count, "args")) {
    // A foreign launch says which of its parameters take a null pointer.
    if (arg.kind != RP_KIND_NONE || std::holds_alternative<std::shared_ptr<const Kernel>>(kernel)) {
      check_value(arg, [&] { return base_of(kernel).argument_title(all.size()); }, true);
    }
    all.push_back({arg});
  }
  return all;
}

}  // namespace reprise

using namespace reprise;

namespace {

// `values` may stop short of `roles`, if the op's declaration allows it.
Results issue_checked(Stream& stream, const OpKind& op, std::span<const Role> roles,
                      std::span<const rp_value> values) {
  Arguments args;
  for (const rp_value& value : values) {
    const Role& role = roles[args.size()];
    if (value.kind != RP_KIND_NONE || role.kind != Role::kOptional) {
      check_value(value, [&] { return std::string(role.name); }, role.kind == Role::kDestination);
    }
    args.push_back({value, role.name});
  }
  return issue_op(stream, op, args);
}

template <class Op>
Results issue(Stream& stream, const Op& op, std::initializer_list<rp_value> values) {
  return issue_checked(stream, op, Op::kRoles, values);
}

// Sets an op's attributes from a list of integers. See graph/attributes.h.
class AttributeList {
 public:
  AttributeList(const char* op, std::span<const int64_t> values) : op_(op), rest_(values) {}

  template <class Integer>
  void number(const char* name, Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    value = static_cast<Integer>(next(
        name, Limits::min(), static_cast<int64_t>(std::min<uint64_t>(Limits::max(), INT64_MAX))));
  }
  void flag(const char* name, bool& value) { value = next(name, 0, 1) != 0; }
  template <class Enum>
  void choice(const char* name, Enum& value, Enum first, Enum last) {
    value = static_cast<Enum>(next(name, static_cast<int64_t>(first), static_cast<int64_t>(last)));
  }

  void expect_end() const {
    if (!rest_.empty()) fail(RP_ERROR_ARGUMENT, op_, ": was given too many attributes");
  }

 private:
  int64_t next(const char* name, int64_t least, int64_t most) {
    if (rest_.empty()) fail(RP_ERROR_ARGUMENT, op_, ": the attribute ", name, " is missing");
    const int64_t value = std::exchange(rest_, rest_.subspan(1)).front();
    if (value < least || value > most) {
      fail(RP_ERROR_ARGUMENT, op_, ": the attribute ", name, " is ", value, " but must be from ",
           least, " to ", most);
    }
    return value;
  }

  const char* op_;
  std::span<const int64_t> rest_;
};

template <class Op>
concept IssuedByName = requires { Op::kRoles; } && !requires { requires Op::kIsControl; };

// Looks among the ops from `kIndex` on.
template <size_t kIndex = 0>
Results issue_by_name(Stream& stream, std::string_view name, std::span<const int64_t> attributes,
                      std::span<const rp_value> values) {
  if constexpr (kIndex == std::variant_size_v<OpKind>) {
    fail(RP_ERROR_ARGUMENT, "no op that can be issued by name is called \"",
         std::string(name.substr(0, limits::kNameBytes)), "\"");
  } else {
    using Op = std::variant_alternative_t<kIndex, OpKind>;
    if constexpr (IssuedByName<Op>) {
      if (name == Op::kName) {
        Op op{};
        AttributeList list(Op::kName, attributes);
        if constexpr (requires { Op::attributes(list, op); }) Op::attributes(list, op);
        list.expect_end();
        if (values.size() > std::size(Op::kRoles)) {
          fail(RP_ERROR_ARGUMENT, Op::kName, ": takes ", std::size(Op::kRoles),
               " arguments but was given ", values.size());
        }
        return issue_checked(stream, op, Op::kRoles, values);
      }
    }
    return issue_by_name<kIndex + 1>(stream, name, attributes, values);
  }
}

rp_value size_or_none(const rp_size* size) {
  return size != nullptr ? rp_value_size(*size) : rp_value{};
}

Reducer checked_reducer(rp_operator op, const auto& options) {
  using enum Reducer::Given;
  Reducer reducer{checked_enum<Operator>(op, RP_OR, "an rp_operator"), options.ignore_nan};
  if (options.type != nullptr) {
    reducer.given = kType;
    reducer.type = checked_type(*options.type);
  }
  if (options.axis != nullptr) {
    reducer.given = reducer.has_type() ? kBoth : kAxis;
    reducer.axis = *options.axis;
  }
  return reducer;
}

}  // namespace

rp_status rp_issue(rp_stream* stream, const char* op, const int64_t* attributes,
                   size_t attribute_count, const rp_value* args, size_t arg_count,
                   rp_buffer** result) {
  if (args != nullptr) clear_results({args, arg_count});
  clear(result);
  return on_stream(stream, [&](Stream& self) {
    Results rest = issue_by_name(self, &required(op, "op"),
                                 required(attributes, attribute_count, "attributes"),
                                 required(args, arg_count, "args"));
    if (result == nullptr || rest.empty()) return;
    // A destination may name the same variable.
    rp_buffer_release(std::exchange(*result, to_handle(rest[0].detach())));
  });
}

rp_status rp_launch(rp_stream* stream, rp_kernel* kernel, const rp_value* args, size_t arg_count,
                    const rp_launch_options* options) {
  if (args != nullptr) clear_results({args, arg_count});
  return on_stream(stream, [&](Stream& self) {
    const AnyKernel& launched = required(kernel, "kernel").kernel;
    Arguments all = launch_arguments(launched, args, arg_count);
    const rp_launch_options chosen = read_options(options);
    if (chosen.shape == nullptr) {
      all.push_back(optional_size(chosen.width, "the width"));
    } else if (chosen.width != nullptr || !std::holds_alternative<Launch>(launch_of(launched))) {
      fail(RP_ERROR_ARGUMENT, chosen.width != nullptr
                                  ? "a launch takes a width or a shape, not both"
                                  : "a foreign kernel takes a width, not a shape");
    } else {
      for (const rp_size extent : std::span(chosen.shape, limits::checked_rank(chosen.rank))) {
        all.push_back({rp_value_size(extent), "an extent"});
      }
    }
    issue_op(self, launch_of(launched), all);
  });
}

rp_status rp_memcpy(rp_stream* stream, rp_value out, rp_buffer* in) {
  clear_results({&out, 1});
  return on_stream(stream, [&](Stream& self) { issue(self, Copy{}, {out, rp_value_buffer(in)}); });
}

rp_status rp_fill(rp_stream* stream, rp_buffer* out, rp_value value) {
  return on_stream(stream,
                   [&](Stream& self) { issue(self, Fill{}, {rp_value_buffer(out), value}); });
}

rp_status rp_reduce(rp_stream* stream, rp_operator op, rp_value out, rp_buffer* in,
                    const rp_reduce_options* options) {
  clear_results({&out, 1});
  return on_stream(stream, [&](Stream& self) {
    const rp_reduce_options chosen = read_options(options);
    issue(self, Reduce{checked_reducer(op, chosen)},
          {out, rp_value_buffer(in), size_or_none(chosen.block)});
  });
}

rp_status rp_prefix_reduce(rp_stream* stream, rp_operator op, rp_value out, rp_buffer* in,
                           const rp_prefix_reduce_options* options) {
  clear_results({&out, 1});
  return on_stream(stream, [&](Stream& self) {
    const rp_prefix_reduce_options chosen = read_options(options);
    issue(self, PrefixReduce{checked_reducer(op, chosen), chosen.exclusive, chosen.reverse},
          {out, rp_value_buffer(in), size_or_none(chosen.block)});
  });
}

rp_status rp_compress(rp_stream* stream, rp_buffer** indices, rp_buffer* mask) {
  clear(indices);
  return on_stream(stream, [&](Stream& self) {
    rp_buffer*& result = required(indices, "indices");
    result = to_handle(issue(self, Compress{}, {rp_value_buffer(mask)})[0].detach());
  });
}

rp_status rp_compress_into(rp_stream* stream, rp_buffer** indices, rp_buffer* out,
                           rp_buffer* mask) {
  clear(indices);
  return on_stream(stream, [&](Stream& self) {
    rp_buffer*& result = required(indices, "indices");
    Results made = issue(self, Compress{}, {rp_value_buffer(mask), rp_value_buffer(out)});
    result = to_handle(made[0].detach());
  });
}

rp_status rp_mkperm(rp_stream* stream, rp_value permutation, rp_value offsets, rp_buffer* keys,
                    rp_size buckets) {
  clear_results({{permutation, offsets}});
  return on_stream(stream, [&](Stream& self) {
    issue(self, Mkperm{}, {permutation, offsets, rp_value_buffer(keys), rp_value_size(buckets)});
  });
}

rp_status rp_sort(rp_stream* stream, rp_value out, rp_buffer* keys,
                  const rp_sort_options* options) {
  clear_results({&out, 1});
  return on_stream(stream, [&](Stream& self) {
    issue(self, Sort{{read_options(options).descending}}, {out, rp_value_buffer(keys)});
  });
}

rp_status rp_argsort(rp_stream* stream, rp_value out, rp_buffer* keys,
                     const rp_sort_options* options) {
  clear_results({&out, 1});
  return on_stream(stream, [&](Stream& self) {
    issue(self, Argsort{{read_options(options).descending}}, {out, rp_value_buffer(keys)});
  });
}

rp_status rp_aggregate(rp_stream* stream, rp_buffer** aggregate, size_t bytes,
                       const rp_field* fields, size_t field_count) {
  clear(aggregate);
  return on_stream(stream, [&](Stream& self) {
    rp_buffer*& result = required(aggregate, "aggregate");
    if (field_count > limits::kAggregateFields) {
      fail(RP_ERROR_LIMIT, "an aggregate has at most ", limits::kAggregateFields, " fields");
    }
    Aggregate op{bytes};
    std::vector<BufferRef> copies;
    Arguments args;
    for (const rp_field& field : required(fields, field_count, "fields")) {
      args.push_back({field.value, absl::StrCat("field ", args.size())});
      check_value(field.value, [&] { return args.back().name; }, /*allow_new=*/false);
      const Type type = field.value.kind == RP_KIND_BUFFER ? args.back().buffer().type()
                                                           : literal_of(field.value).type;
      op.fields.push_back(
          {checked_enum<FieldKind>(field.kind, RP_FIELD_MUTABLE_REF, "an rp_field_kind"),
           field.offset, type});
      const bool is_only_read = field.kind == RP_FIELD_ADDRESS || field.kind == RP_FIELD_REF;
      if (is_only_read && field.value.kind == RP_KIND_BUFFER && args.back().buffer().is_strided()) {
        Buffer& strided = args.back().buffer();
        const rp_size width = self.width(strided);
        copies.push_back(self.rearrange({Rearrange::How::kReshape}, strided, {&width, 1}));
        args.back().value = value_of(*copies.back());
      }
    }
    result = to_handle(issue_op(self, op, args)[0].detach());
  });
}
