#include "backends/cpu/jit/lanes/structure.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace reprise::cpu {

Structure::Structure(llvm::Function& function) {
  llvm::EliminateUnreachableBlocks(function);
  analyse(function);
  for (llvm::Loop* loop : std::vector(loops_.begin(), loops_.end())) {
    llvm::simplifyLoop(loop, &dominators_, &loops_, nullptr, nullptr, nullptr, false);
  }
  split_edges(function);
  analyse(function);
  for (llvm::Loop* loop : loops_) llvm::formLCSSARecursively(*loop, dominators_, &loops_, nullptr);

  Children children;
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
    if (block->isEntryBlock()) continue;
    llvm::BasicBlock* parent = dominators_[block]->getIDom()->getBlock();
    while (loops_[parent] != nullptr && !loops_[parent]->contains(block)) {
      parent = loops_[parent]->getLoopPreheader();
    }
    children[parent].push_back(block);
  }
  add(&function.getEntryBlock(), 0, children);
  find_rejoins();
}

void Structure::analyse(llvm::Function& function) {
  dominators_.recalculate(function);
  loops_ = llvm::LoopInfo(dominators_);
}

void Structure::split_edges(llvm::Function& function) {
  for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function))) {
    llvm::Instruction* branch = block->getTerminator();
    const llvm::Loop* loop = loops_[block];
    for (unsigned i = 0; i < branch->getNumSuccessors(); ++i) {
      const llvm::BasicBlock* next = branch->getSuccessor(i);
      const bool leaves = loop != nullptr && (!loop->contains(next) || next == loop->getHeader());
      if (leaves || !next->phis().empty()) llvm::SplitCriticalEdge(branch, i);
    }
  }
}

void Structure::add(llvm::BasicBlock* block, unsigned parent, const Children& children) {
  const unsigned number = numbers_[block] = size();
  nodes_.push_back(Node{block, loops_[block], parent});
  for (llvm::BasicBlock* child : children.lookup(block)) add(child, number, children);
  nodes_[number].end = size();
}

void Structure::find_rejoins() {
  for (Node& node : llvm::reverse(nodes_)) {
    llvm::SmallVector<llvm::BasicBlock*> next;
    if (node.is_latch()) {
      node.loop->getUniqueExitBlocks(next);
    } else {
      llvm::append_range(next, llvm::successors(node.block));
    }
    for (const llvm::BasicBlock* block : next) node.successors.push_back(number_of(block));
    node.rejoin = next.empty() ? size() : node.successors.front();
    for (unsigned other : node.successors) {
      while (other != node.rejoin) {
        unsigned& earlier = other < node.rejoin ? other : node.rejoin;
        earlier = nodes_[earlier].rejoin;
      }
    }
  }
}

}  // namespace reprise::cpu
