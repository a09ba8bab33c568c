"""Loading and labelling a directory of style exemplars."""
