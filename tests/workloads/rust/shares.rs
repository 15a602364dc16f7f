//! shares SECONDS: spends that much CPU time in main -> run -> heavy 60%, medium 30%, light 10%.

const STEPS: u64 = 700_000;

unsafe extern "C" {
    fn clock() -> i64;
}

#[inline(always)]
fn spin(steps: u64) {
    let mut value: u64 = 1;
    for _ in 0..steps {
        value = value.wrapping_mul(value);
        value = value.wrapping_mul(value);
        unsafe { std::arch::asm!("/* {0} */", inout(reg) value) };
    }
}

struct Cart;

impl Cart {
    #[inline(never)]
    fn heavy(&self) {
        spin(6 * STEPS);
    }
}

#[inline(never)]
fn medium() {
    spin(3 * STEPS);
}

#[inline(never)]
fn light() {
    spin(STEPS);
}

#[inline(never)]
fn run(seconds: f64) {
    while (unsafe { clock() } as f64) < seconds * 1e6 {
        Cart.heavy();
        medium();
        light();
    }
}

fn main() {
    let seconds = std::env::args().nth(1).expect("usage: shares SECONDS");
    run(seconds.parse().expect("SECONDS is a number"));
    drop(seconds);
}
