// shares SECONDS: as shares.c, through a namespace, a template, a virtual call and a lambda.
#include <memory>

#include "burn.h"

namespace shop
{
constexpr long steps = 700000;

struct Job {
    virtual ~Job() = default;
    virtual void work() = 0;
};

template <int Weight> struct Cart : Job {
    FRAME void work() override
    {
        spin(Weight * steps);
    }
};

FRAME void light(const char *, int)
{
    auto lambda = []() __attribute__((always_inline)) { spin(steps); };
    lambda();
}

FRAME void run(double seconds, Job &heavy, Job &medium)
{
    while (cpu_seconds() < seconds) {
        heavy.work();
        medium.work();
        light("", 0);
    }
}
} // namespace shop

int main(int argc, char **argv)
{
    auto heavy = std::make_unique<shop::Cart<6>>();
    auto medium = std::make_unique<shop::Cart<3>>();
    shop::run(seconds_wanted(argc, argv), *heavy, *medium);
    return 0;
}
