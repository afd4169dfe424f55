// The shape that a launch runs over, and how its per-element buffers must fit that.
#pragma once

#include "graph/declaration.h"
#include "graph/kernel.h"

namespace reprise {

class LaunchShape {
 public:
  // Takes the shape from the arguments after the kernel's, or else from its per-element buffers,
  // and declares it.
  LaunchShape(Declaration& op, const Kernel& kernel);

  size_t rank() const { return extents_.size(); }
  const Extents& extents() const { return extents_; }
  // A buffer that is only read may broadcast.
  void require_fit(const Operand& buffer, bool may_broadcast) const;

 private:
  void take_given(size_t first_arg);
  void take_implied(const Kernel& kernel);
  void broadcast_with(const Operand& buffer);
  void declare();
  std::string title_of(const Operand& buffer) const;
  // Add "x has width 3", or with `as_shape` "x has shape (3,)", to a message.
  void describe(const Operand& buffer, bool as_shape, Blank blank, Failure& failure) const;
  void describe_own(bool as_shape, Blank blank, Failure& failure) const;

  Declaration& op_;
  Extents extents_;
  // Those that the shape comes from. Empty if it was given.
  absl::InlinedVector<Operand, 4> sources_;
};

}  // namespace reprise
