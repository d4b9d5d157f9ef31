"""What is computed: typed values in, typed values out."""
