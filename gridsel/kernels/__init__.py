"""Arrays in, arrays out: no labels, files or messages.

A few conventions are all that it takes to read these modules.

- A `@kernel` is a function of plain loops, which Numba compiles. A `@step` is a part of one. Steps may not create
  arrays, so the Python function that calls a kernel also makes its work arrays.
- Most kernels treat a block of 32 cells at once, and `b` numbers the blocks. A cell's place in its block is its lane.
  `get(a, i)` reads `a[i]` for all lanes, `put(value, a, i)` writes it, and `if_less(p, q, then, otherwise)` is
  `np.where(p < q, then, otherwise)`. A value that is annotated as a float may be 32 of them. See `lanes`.
- A model is a bit mask, whose bit j says whether it holds predictor j. So `mask >> j & 1` asks for a predictor,
  `mask | 1 << j` adds it, and `mask ^ 1 << j` removes it. A model's size is its count of predictors.
- Here a predictor is one column of numbers, so a factor counts as several. `rules` keeps those together.
- `x` are the predictors, `y` is the predictand, `e` is a residual, and `n` is a cell's count of years. The error
  sum, or `sse`, is the residual's sum of squares.
- Some indices are unsigned (`np.uint64`), which spares Numba its check for an index that counts from the end.
"""
