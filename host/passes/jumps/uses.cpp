#include "host/passes/jumps/uses.hpp"

#include <algorithm>
#include <ranges>

#include "host/ir/limits.hpp"

namespace montegrad::passes::jumps {

std::vector<Id> replay_inputs(const Sketch& s, const Forms& forms, Id id) {
  if (const auto found = forms.of.find(id); found != forms.of.end()) return {found->second};
  const Node& node = s[id];
  const bool is_kept = node.op == Op::has_logs || node.op == Op::in_range;
  return node.op == Op::result || (ir::is_mark(node.op) && !is_kept) ? std::vector{node[0]} : node.operands;
}

Uses::Uses(Sketch& sketch, const Forms& forms) : s_(sketch), forms_(forms), users_(sketch.graph().size()) {
  std::vector<Id> order, roots;
  Flags is_listed(users_.size());
  for (Id id = s_.graph().size() - 1; id >= 0; --id) {
    if (s_[id].op == Op::cost) roots.push_back(id);
  }
  const auto needs = [&](Id id) {
    return s_[id].op == Op::carried ? std::vector{s_[id][0]} : replay_inputs(s_, forms_, id);
  };
  const auto list = [&](Id id) {
    is_listed[id] = 1;
    order.push_back(id);
    for (const Id x : replay_inputs(s_, forms_, id)) users_[x].push_back(id);
    if (s_[id].op == Op::carried) roots.push_back(s_[id][1]);
    if (forms_.thresholds.contains(id)) thresholds_.push_back(id);
  };
  while (!roots.empty()) {
    const Id root = roots.back();
    roots.pop_back();
    work_up(root, [&](Id id) { return is_listed[id] != 0; }, needs, list);
  }
  std::ranges::sort(thresholds_);
  find_guards(order);
  find_escapes(order);
}

std::unordered_set<Id> Uses::downstream_of(std::vector<Id> sources) const {
  std::unordered_set<Id> found;
  while (!sources.empty()) {
    const Id id = sources.back();
    sources.pop_back();
    if (found.insert(id).second) sources.insert(sources.end(), users_[id].begin(), users_[id].end());
  }
  return found;
}

Id Uses::is_last_step(LoopId loop) const {
  return s_.make(Op::int_equal, {s_.loop(loop).index, s_.integer(s_.loop(loop).count - 1)});
}

/// A value's guards are those that all of its uses share.
void Uses::find_guards(const std::vector<Id>& order) {
  constexpr std::size_t most = 6;
  guards_.resize(users_.size());
  const auto pass_on = [&](Id to, Guards guards) {
    std::erase_if(guards,
                  [&](const auto& guard) { return !s_.graph().encloses(s_.region(guard.first), s_.region(to)); });
    // The last may say that only a loop's last step counts. Other far ones would be slow to follow on an unrolled path.
    if (guards.size() > most) guards.erase(guards.end() - (s_[guards.back().first].op == Op::int_equal ? 2 : 1));
    if (guards_[to])
      std::erase_if(guards, [&](const auto& guard) { return std::ranges::count(*guards_[to], guard) == 0; });
    guards_[to] = std::move(guards);
  };
  for (const Id id : order) {
    if (s_[id].op != Op::carried) continue;
    const LoopId loop = s_.region(id);
    const bool is_read_at_end = std::ranges::all_of(users_[id], [&](Id user) { return s_[user].op == Op::result; });
    pass_on(s_[id][1], is_read_at_end && s_.loop(loop).running == none ? Guards{{is_last_step(loop), true}} : Guards{});
  }
  for (const Id id : order | std::views::reverse) {
    const Node node = s_[id];
    const std::vector<Id> inputs = replay_inputs(s_, forms_, id);
    for (std::size_t k = 0; k < (node.op == Op::carried ? 1 : inputs.size()); ++k) {
      Guards guards = has(node.op, trait::of_loop) ? Guards{} : guards_[id].value_or(Guards{});
      if (node.length == 1 && !forms_.of.contains(id)) {
        if (node.op == Op::select && k > 0) guards.emplace(guards.begin(), node[0], k == 1);
        if (node.op == Op::both || node.op == Op::either)
          guards.emplace(guards.begin(), node[1 - k], node.op == Op::both);
      }
      pass_on(inputs[k], std::move(guards));
    }
  }
}

void Uses::find_escapes(const std::vector<Id>& order) {
  escapes_to_.assign(users_.size(), ir::limits::loop_depth + 1);
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Id id : order | std::views::reverse) {
      for (const Id user : users_[id]) {
        const bool is_next = s_[user].op == Op::carried && s_[user][1] == id;
        const int depth = std::min(escapes_to_[user], is_next ? s_.loop(s_.region(user)).depth - 1 : escapes_to_[id]);
        changed |= depth < escapes_to_[id];
        escapes_to_[id] = std::min(escapes_to_[id], depth);
      }
    }
  }
}

LoopId Uses::scope_of(Id threshold, const Pivot& pivot) const {
  LoopId scope = pivot.is_line() ? ir::top : s_.region(pivot.source);
  while (s_.loop(scope).depth > escapes_to_[threshold]) scope = s_.loop(scope).parent;
  return scope;
}

bool Uses::needs_last_step_alone(Id threshold, LoopId loop) const {
  return s_.loop(loop).running == none &&
         std::ranges::count(guards_[threshold].value_or(Guards{}), std::pair(is_last_step(loop), true)) > 0;
}

Id Uses::guard_of(Id threshold, Responses& responses) const {
  Guards waiting = guards_[threshold].value_or(Guards{});
  // A sample that has left a loop must add nothing, however long its neighbours go on.
  for (const LoopId loop : s_.loops_between(ir::top, s_.region(threshold))) {
    if (s_.loop(loop).running != none) waiting.emplace(waiting.begin(), s_.loop(loop).running, true);
    if (needs_last_step_alone(threshold, loop)) std::erase(waiting, std::pair(is_last_step(loop), true));
  }
  constexpr std::size_t most = 16;
  std::set<std::pair<Id, bool>> usable;
  for (std::size_t k = 0; k < waiting.size(); ++k) {
    const auto [condition, holds] = waiting[k];
    const Node node = s_[condition];
    if (!responses.moves(condition)) {
      usable.emplace(condition, holds);
    } else if (waiting.size() < most && (node.op == Op::invert || node.op == (holds ? Op::both : Op::either))) {
      for (const Id part : node.operands) waiting.emplace_back(part, holds != (node.op == Op::invert));
    }
  }
  Id guard = s_.boolean(true);
  for (const auto& [condition, holds] : usable) guard = s_.both(guard, holds ? condition : s_.invert(condition));
  return guard;
}

}  // namespace montegrad::passes::jumps
