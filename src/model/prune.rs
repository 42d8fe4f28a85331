//! Removes what a graph's output does not depend on.

use super::graph::Graph;

impl Graph {
    /// The same graph without unused nodes, and with its weights in the order of first use.
    /// Every index in it must be valid.
    pub fn pruned(&self) -> Graph {
        let mut needed = vec![false; self.nodes.len()];
        needed[self.output] = true;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.inputs.iter().for_each(|&input| needed[input] = true);
            }
        }

        let mut pruned = Graph::default();
        let mut values = vec![0; self.nodes.len()];
        let mut weights = vec![None; self.weights.len()];
        for (index, node) in self.nodes.iter().enumerate().filter(|&(index, _)| needed[index]) {
            let mut op = node.op.clone();
            for id in op.weights_mut() {
                *id = *weights[*id].get_or_insert_with(|| pruned.add_weight(self.weights[*id].clone()));
            }
            let inputs: Vec<_> = node.inputs.iter().map(|&input| values[input]).collect();
            values[index] = pruned.push(&node.name, op, &inputs);
        }
        pruned
    }
}
