#include "tests/simulator/machine/warp.hpp"

#include <fmt/core.h>

namespace ptxsim {
namespace {

Triple coordinates(u32 index, const Triple& size) {
  return {index % size[0], index / size[0] % size[1], index / size[0] / size[1]};
}

}  // namespace

Warp::Warp(Block& block)
    : block_(block),
      module_(*block.launch.module),
      values_(module_.registers),
      initial_status_(module_.registers),
      local_(warp_size, block.blank_local) {
  for (Register k = 0; k < built_in; ++k) initial_status_[k].undefined = 0;
  for (const auto& [bits, k] : module_.constants) {
    values_[k].fill(bits);
    initial_status_[k].undefined = 0;
  }
}

void Warp::start(u32 index) {
  const Launch& launch = block_.launch;
  index_ = index;
  status_ = initial_status_;
  exited_ = 0;
  const Triple block_at = coordinates(block_.index, launch.grid);
  for (int lane = 0; lane < warp_size; ++lane) {
    const u32 thread = index * warp_size + lane;
    if (thread >= volume(launch.block)) exited_ |= 1U << lane;
    const Triple thread_at = coordinates(thread, launch.block);
    for (int k = 0; k < 3; ++k) {
      values_[tid + k][lane] = thread_at[k];
      values_[ntid + k][lane] = launch.block[k];
      values_[ctaid + k][lane] = block_at[k];
      values_[nctaid + k][lane] = launch.grid[k];
    }
    values_[laneid][lane] = lane;
    local_[lane].state = block_.blank_local.state;
  }
  paths_ = {{launch.kernel->entry, launch.kernel->end, all_lanes}};
  barriers_ = {.launch = block_.launch_time};
  cost_ = {};
  last_branch_ = 0;
}

bool Warp::advance() {
  while (!paths_.empty()) {
    Path& path = paths_.back();
    path.lanes &= ~exited_;
    if (path.lanes == 0 || path.next == path.join) {
      paths_.pop_back();
      continue;
    }
    const Instruction& i = *(current_ = &module_.code[path.next++]);
    Mask lanes = path.lanes;
    account(i, lanes);
    if (i.guard != sink) {
      require_defined(i.guard, lanes, "a condition");
      lanes &= i.guard_negated ? ~true_lanes(i.guard) : true_lanes(i.guard);
      if (lanes == 0) continue;
    }
    switch (i.kind) {
      case Kind::lanewise:
      case Kind::pack:
      case Kind::select: compute(i, lanes); break;
      case Kind::load: load(i, lanes); break;
      case Kind::store: store(i, lanes); break;
      case Kind::atomic: atomic(i, lanes); break;
      case Kind::copy_argument: copy_argument(i, lanes); break;
      case Kind::shuffle_up:
      case Kind::shuffle_down:
      case Kind::shuffle_xor:
      case Kind::shuffle_index: shuffle(i, lanes); break;
      case Kind::vote_any:
      case Kind::vote_all:
      case Kind::ballot:
      case Kind::match_any: vote(i, lanes); break;
      case Kind::warp_barrier: warp_barrier(i, lanes); break;
      case Kind::active_mask:
        for_lanes(lanes, [&](int lane) { values_[i.out[0]][lane] = lanes; });
        define(i.out[0], lanes, 0);
        break;
      case Kind::block_barrier:
        if (const Mask absent = ~lanes & ~departed())
          violation(std::countr_zero(absent), "bad barrier: this thread is elsewhere");
        return false;
      case Kind::branch: branch(i, lanes); break;
      case Kind::call:
        paths_.push_back({module_.functions[i.target].entry, module_.functions[i.target].end, lanes});
        break;
      case Kind::exit:
      case Kind::end: exited_ |= lanes; break;
      case Kind::trap: violation(std::countr_zero(lanes), "trap");
    }
  }
  return true;
}

void Warp::pass_barrier(const Warp& other, u32 time) {
  if (other.current_ != current_) violation(0, "bad barrier: another warp waits at a different one");
  barriers_.block = time;
}

void Warp::violation(int lane, const std::string& what) const {
  fail(fmt::format("{}\n  in {}, block {}, thread {}\n  at PTX line {}: {}", what, block_.launch.kernel->name,
                   block_.index, index_ * warp_size + lane, current_->line, module_.source_line(current_->line)));
}

void Warp::require_defined(Register value, Mask lanes, const char* use) const {
  if (const Mask bad = status_[value].undefined & lanes)
    violation(std::countr_zero(bad), fmt::format("undefined value used as {}", use));
}

Mask Warp::true_lanes(Register predicate) const {
  u64 lanes = 0;
  for (u64 lane = 0; lane < warp_size; ++lane) lanes |= (values_[predicate][lane] & 1) << lane;
  return static_cast<Mask>(lanes);
}

/// The lanes that have exited, or have nothing left to do but that.
Mask Warp::departed() const {
  Mask gone = exited_, placed = paths_.back().lanes;
  for (auto path = paths_.rbegin(); path != paths_.rend(); ++path) {
    const Instruction* next = &module_.code[path->next];
    if (next->kind == Kind::branch && next->guard == sink) next = &module_.code[next->target];
    if (next->kind == Kind::exit && next->guard == sink) gone |= path->lanes & ~placed;
    placed |= path->lanes;
  }
  return gone;
}

void Warp::write(Register to, const Lanes& values, Mask lanes, Mask undefined) {
  u64* __restrict out = values_[to].data();
  for (u64 lane = 0; lane < warp_size; ++lane) {
    const u64 keep = (u64{lanes} >> lane & 1) - 1;
    out[lane] = (out[lane] & keep) | (values[lane] & ~keep);
  }
  define(to, lanes, undefined);
}

void Warp::define(Register to, Mask lanes, Mask undefined) {
  status_[to] = {(status_[to].undefined & ~lanes) | (undefined & lanes), finish_};
}

/// An instruction starts once its inputs, and the branches before it, are known.
void Warp::account(const Instruction& i, Mask lanes) {
  u64 start = last_branch_;
  if (i.guard != sink) start = std::max(start, status_[i.guard].ready);
  for (unsigned k = 0; k < i.inputs; ++k) start = std::max(start, status_[i.in[k]].ready);
  finish_ = start + i.timing.latency;
  if (i.kind == Kind::branch) last_branch_ = start;
  cost_.chain = std::max(cost_.chain, finish_);
  ++cost_.instructions;
  cost_.active_lanes += std::popcount(lanes);
  cost_.slots += i.timing.slots;
  cost_.pipes[static_cast<int>(i.timing.pipe)] += i.timing.uses;
}

void Warp::compute(const Instruction& i, Mask lanes) {
  Lanes flushed[4], partial;
  const u64* in[4];
  Mask undefined = 0;
  for (unsigned k = 0; k < i.inputs; ++k) {
    in[k] = values_[i.in[k]].data();
    undefined |= status_[i.in[k]].undefined;
    if (i.before == nullptr) continue;
    i.before(flushed[k].data(), &in[k]);
    in[k] = flushed[k].data();
  }
  if (undefined != 0 && i.kind == Kind::select) {
    const Mask first = true_lanes(i.in[2]);
    undefined =
        status_[i.in[2]].undefined | (status_[i.in[0]].undefined & first) | (status_[i.in[1]].undefined & ~first);
  }
  // The compiler widens a value by packing it with an undefined one.
  if (i.kind == Kind::pack) undefined = status_[i.in[0]].undefined & status_[i.in[1]].undefined;

  const bool is_whole = (lanes | exited_) == all_lanes;
  u64* out = is_whole ? values_[i.out[0]].data() : partial.data();
  if (i.rounding != FE_TONEAREST) std::fesetround(i.rounding);
  i.compute(out, in);
  if (i.rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  if (i.after != nullptr) i.after(out, &out);
  is_whole ? define(i.out[0], lanes, undefined) : write(i.out[0], partial, lanes, undefined);
}

void Warp::branch(const Instruction& i, Mask taken) {
  Path& path = paths_.back();
  if (taken == path.lanes) {
    path.next = i.target;
    return;
  }
  if (i.is_uniform) violation(std::countr_zero(taken), "lanes part at a branch that was declared uniform");
  const Path rest{path.next, i.join, path.lanes & ~taken};
  path.next = i.join;
  if (path.join == i.join) paths_.pop_back();
  paths_.push_back(rest);
  paths_.push_back({i.target, i.join, taken});
}

}  // namespace ptxsim
