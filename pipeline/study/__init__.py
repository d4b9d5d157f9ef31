"""From a study file to the problems that it poses."""
