"""Decorators that change nothing at run time. To a type checker they are typed.pyi's overloads."""


def _unchanged(function: object) -> object:
    return function


Reduction = ArgReduction = Count = Logical = Reduce = Quantile = _unchanged
Saxpy = Matmul = Transpose = Cumsum = CopyIf = Evaluate = Mask = _unchanged
Sort = Take = TopK = Flatnonzero = Histogram = GroupSum = Unique = _unchanged
ToDevice = Empty = Floats = Integers = Operator = _unchanged
