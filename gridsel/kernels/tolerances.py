"""Where rounding ends and a difference begins. Sums of squares are relative to the centred series' own."""

# A predictor with less than this left after the others adds no rank. It is the square of R's 1e-7.
RANK = 1e-14
# A sum over models works on cross products alone, whose rounding would swamp so small a remainder.
COLLINEAR_IN_SUMS = 1e-9
# An error sum below this is an exact fit, and all exact fits tie.
EXACT = 1e-14
# The same, for a fit that has only cross products to go on.
EXACT_IN_SUMS = 1e-11
# Criteria that differ by less than this share are tied.
TIE = 1e-10
# A series whose variance is below this share of its squared mean is constant.
CONSTANT = 1e-26
# Cross products square the condition number, so they are trusted only above this pivot and this error sum.
WELL_POSED = 1e-5
