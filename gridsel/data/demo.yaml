predictand:
  path: pacific_sst.nc
  season: NDJFM
predictors:
  NINO3.4: {path: nino34.csv, season: ASO}
  trend: {kind: trend}
skill: {method: aicc}
forecast: {year: 2013}
