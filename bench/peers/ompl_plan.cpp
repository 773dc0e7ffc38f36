// OMPL's RRT-Connect and its path simplification, with their defaults, on MuJoCo's collision check.
// Each line of input is a problem in JSON, and each line of output answers one. conda-forge's OMPL has no Python
// bindings, and in C++ it pays nothing to call the collision check.
#include <mujoco/mujoco.h>
#include <ompl/base/spaces/RealVectorStateSpace.h>
#include <ompl/geometric/SimpleSetup.h>
#include <ompl/geometric/planners/rrt/RRTConnect.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

namespace ob = ompl::base;
namespace og = ompl::geometric;
using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;
using Values = std::vector<double>;

static double millisSince(Clock::time_point began) {
  return std::chrono::duration<double, std::milli>(Clock::now() - began).count();
}

static const double* jointsOf(const ob::State* state) {
  return state->as<ob::RealVectorStateSpace::StateType>()->values;
}

static Json plan(const Json& problem, const mjModel* model, mjData* data) {
  const std::vector<int> addresses = problem["addresses"];
  const auto began = Clock::now();
  auto space = std::make_shared<ob::RealVectorStateSpace>();
  for (const Values range : problem["ranges"]) space->addDimension(range[0], range[1]);
  space->setLongestValidSegmentFraction(problem["resolution"].get<double>() / space->getMaximumExtent());

  og::SimpleSetup setup(space);
  setup.setStateValidityChecker([&](const ob::State* state) {
    for (size_t joint = 0; joint < addresses.size(); joint++) data->qpos[addresses[joint]] = jointsOf(state)[joint];
    mj_kinematics(model, data);
    mj_collision(model, data);
    return std::none_of(data->contact, data->contact + data->ncon, [](const mjContact& one) { return one.dist < 0; });
  });
  ob::ScopedState<> start(space), goal(space);
  start = problem["start"].get<Values>();
  goal = problem["goal"].get<Values>();
  setup.setStartAndGoalStates(start, goal);
  setup.setPlanner(std::make_shared<og::RRTConnect>(setup.getSpaceInformation()));

  // Given a number of seconds, `solve` would start a thread to watch the clock.
  const auto status = setup.solve(ob::timedPlannerTerminationCondition(problem["seconds"].get<double>()));
  Json answer = {{"searchMillis", millisSince(began)}};
  const bool solved = status == ob::PlannerStatus::EXACT_SOLUTION;
  if (solved) setup.simplifySolution();
  answer["millis"] = millisSince(began);
  if (solved)
    for (const ob::State* state : setup.getSolutionPath().getStates())
      answer["path"].push_back(Values(jointsOf(state), jointsOf(state) + addresses.size()));
  return answer;
}

int main() {
  ompl::msg::noOutputHandler();
  ompl::RNG::setSeed(1);
  mju_user_warning = [](const char* message) { std::cerr << message << '\n'; };
  for (std::string line; std::getline(std::cin, line);) {
    const Json problem = Json::parse(line);
    char error[1000];
    mjModel* model = mj_loadXML(problem["model"].get<std::string>().c_str(), nullptr, error, sizeof error);
    if (!model) {
      std::cerr << error << '\n';
      return 1;
    }
    // One contact of a pair is enough to know that it collides.
    model->opt.disableflags |= mjDSBL_MULTICCD;
    mjData* data = mj_makeData(model);
    std::ranges::copy(problem["positions"].get<Values>(), data->qpos);
    std::cout << plan(problem, model, data) << std::endl;
    mj_deleteData(data);
    mj_deleteModel(model);
  }
}
