//! One reader for each foreign model format, each ending in a graph.
