// Work for rustc: generic code that takes a few seconds to check, instantiate and optimise.
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;

fn churn<T: Ord + Hash + Clone + Debug>(items: Vec<T>) {
    let mut tree: BTreeMap<T, usize> = items.iter().cloned().zip(0..).collect();
    let table: HashMap<T, usize> = tree.clone().into_iter().collect();
    let set: BTreeSet<T> = table.keys().cloned().collect();
    let heap: BinaryHeap<T> = set.iter().cloned().collect();
    let mut queue: VecDeque<T> = heap.into_sorted_vec().into();

    queue.make_contiguous().sort();
    tree.retain(|key, _| queue.contains(key));
    println!("{:?} {:?} {:?}", tree, table, queue);
}

fn main() {
    let words: Vec<String> = std::env::args().collect();

    churn(words.iter().map(|word| word.len()).collect());
    churn(words);
}
