//! From a graph to a plan: fusion, tiling, buffer reuse and kernel choice, all as plain data.
