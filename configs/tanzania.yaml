# Tanzania's short rains from a model hindcast, NINO3.4 and a trend. docs/data.md says where the files come from.
predictand:
  path: ../../shared/data/fields/tanzania_chirps_hindcast.nc
  season: OND
  how: total               # the file holds mm/day
predictors:
  COLA: {path: ../../shared/data/fields/tanzania_cola_*.nc, how: total}
  NINO3.4: {path: ../../shared/data/indices/oni.ascii.txt, column: ANOM, season: JJA}
  trend: {kind: trend}
skill: {}
forecast: {year: 2019}
output: ../results/tanzania
