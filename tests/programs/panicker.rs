//! Calls a function 20 times. Every other call panics.
#[inline(never)]
fn risky(value: u64) -> u64 {
    if value % 2 == 1 {
        panic!("odd");
    }
    value * 3
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let count = 19 + std::env::args().count() as u64;
    let sum: u64 = (0..count).map(|i| std::panic::catch_unwind(|| risky(i)).unwrap_or(1000)).sum();
    println!("{}", sum);
    std::process::exit(7);
}
