// The order in which a vector's lanes go through a function's blocks.
#pragma once

#include <vector>

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

namespace reprise::cpu {

// The blocks as a tree, numbered so that every edge but a loop's way back leads to a later one. A
// block's parent is its dominator, or that one's preheader if a loop ends in between. So lanes that
// skip a block skip its descendants, and a loop is finished by all before any goes on.
class Structure {
 public:
  struct Node {
    llvm::BasicBlock* block;
    const llvm::Loop* loop;
    unsigned parent;
    // Its descendants come before this one.
    unsigned end = 0;
    // A latch leads to its loop's exits, in place of the header.
    llvm::SmallVector<unsigned, 2> successors = {};
    // The first block that every path from this one reaches, or size().
    unsigned rejoin = 0;

    bool is_header() const { return loop != nullptr && loop->getHeader() == block; }
    bool is_latch() const { return loop != nullptr && loop->getLoopLatch() == block; }
  };

  // The function has no switch, and no loop with two entries. This adds blocks so that each latch
  // has one successor and each exit one predecessor, and values leave a loop only by its exits'
  // phis.
  explicit Structure(llvm::Function& function);

  unsigned size() const { return static_cast<unsigned>(nodes_.size()); }
  const Node& operator[](unsigned number) const { return nodes_[number]; }
  unsigned number_of(const llvm::BasicBlock* block) const { return numbers_.at(block); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

 private:
  using Children = llvm::DenseMap<llvm::BasicBlock*, llvm::SmallVector<llvm::BasicBlock*, 2>>;

  void analyse(llvm::Function& function);
  void split_edges(llvm::Function& function);
  void add(llvm::BasicBlock* block, unsigned parent, const Children& children);
  void find_rejoins();

  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  std::vector<Node> nodes_;
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> numbers_;
};

}  // namespace reprise::cpu
