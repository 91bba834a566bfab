"""Times pygpuprim beside its peers and the hardware's limits: python -m benchmarks --help"""
