// Spends half a second in names::work::Mixer::stir, with names::work::square inlined.
mod work {
    pub struct Mixer(pub u64);

    #[inline(always)]
    fn square(value: u64) -> u64 {
        unsafe { std::ptr::read_volatile(&value.wrapping_mul(value)) }
    }

    impl Mixer {
        #[inline(never)]
        pub fn stir(&mut self) {
            for _ in 0..1_000_000 {
                self.0 = square(self.0);
            }
        }
    }
}

fn main() {
    let start = std::time::Instant::now();
    let mut mixer = work::Mixer(3);

    while start.elapsed().as_millis() < 500 {
        mixer.stir();
    }
    println!("{}", mixer.0);
}
