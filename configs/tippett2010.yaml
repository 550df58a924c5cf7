# Tippett, "Predictor selection", ICTP 2010: winter land temperature from autumn NINO3.4 and a trend.
# He does not name his data set. These two public files are downloaded once, into a cache.
# To use files of your own: --set predictand.path=FILE --set predictors.nino34.path=FILE
predictand:
  path: https://data.giss.nasa.gov/pub/gistemp/gistemp250_GHCNv4.nc.gz
  season: DJF
  years: [1962, 2003]
predictors:
  nino34:
    path: https://www.cpc.ncep.noaa.gov/data/indices/ersst5.nino.mth.91-20.ascii
    column: NINO3.4 ANOM
    season: SON
  trend: {kind: trend}
selection:
  min_years: 38
  count_variance: false    # the lecture counts the coefficients alone
output: ../results/tippett2010
