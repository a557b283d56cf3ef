"""The benchmark suite for Neural Random-Access Machines."""
