# June rainfall at stations in New York State. docs/data.md says where the files come from.
predictand:
  path: ../../shared/data/stations/GHCN_Jun_cptv10.tsv
  season: Jun
predictors:
  NINO3.4: {path: ../../shared/data/indices/oni.ascii.txt, column: ANOM, months_before: 3}
  NAO: {path: ../../shared/data/indices/nao.data, months_before: 3}
output: ../results/ghcn_stations
