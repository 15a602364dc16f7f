"""Each runtime's frames in a folded stack, and what must hold of them."""

MISSED = "[runtime frames missed]"


def frames_ending(suffix):
    return lambda stack: [name[: -len(suffix)] for name in stack.frames if name.endswith(suffix)]


java_frames = frames_ending("_[j]")
js_frames = frames_ending("_[js]")
php_frames = frames_ending("_[php]")
python_frames = frames_ending("_[p]")
ruby_frames = frames_ending("_[rb]")


def is_sound(stack):
    return stack.whole and not any(frame.endswith("missed]") for frame in stack.frames)


def percent_unnamed(profile, frames_of):
    unnamed = sum(frames_of(stack).count("[unknown]") * stack.count for stack in profile.stacks)
    return 100 * unnamed / sum(len(frames_of(stack)) * stack.count for stack in profile.stacks)


def expect_named(profile, frames_of):
    lacking = profile.where(lambda stack: "[unknown]" in frames_of(stack))
    assert percent_unnamed(profile, frames_of) < 0.5, lacking
