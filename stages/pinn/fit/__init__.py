"""Unknown parameters, learnt from observations together with the network."""
