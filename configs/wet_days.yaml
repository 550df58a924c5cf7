# Wet days in winter at three Canadian stations. docs/data.md says where the files come from.
predictand:
  path: ../../shared/data/stations/ahccd_1950-2013.nc
  variable: pr
  season: DJF
  how: count
  above: 1                 # days with at least 1 mm
predictors:
  NINO3.4: {path: ../../shared/data/indices/oni.ascii.txt, column: ANOM, season: SON}
  PDO: {path: ../../shared/data/indices/pdo.data, season: SON}
  trend: {kind: trend}
selection:
  family: betabinomial     # wet days come in spells, and cannot outnumber the days
  methods: [aicc, bic, lrt]
diagnostics: {}
skill: {}
forecast: {year: 2014}
output: ../results/wet_days
