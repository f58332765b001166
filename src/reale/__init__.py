"""Knowledge hypergraph completion."""
