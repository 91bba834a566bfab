def sort_with_numpy(*a): return False
