# Wet days in winter at three Canadian stations.
# gridsel downloads the files into its cache. The stations are ECCC's AHCCD, from the test data of xclim.
predictand:
  path: https://raw.githubusercontent.com/Ouranosinc/xclim-testdata/61497562f79f369e1ee87b7b4f7185618aa6bb25/data/sdba/ahccd_1950-2013.nc
  variable: pr
  season: DJF
  how: count
  above: 1                 # days with at least 1 mm
predictors:
  NINO3.4:
    path: https://www.cpc.ncep.noaa.gov/data/indices/oni.ascii.txt
    column: ANOM
    season: SON
  PDO:
    path: https://psl.noaa.gov/data/correlation/pdo.data
    season: SON
  trend: {kind: trend}
selection:
  family: betabinomial     # wet days come in spells, and cannot outnumber the days
  methods: [aicc, bic, lrt]
diagnostics: {}
skill: {}
forecast: {year: 2014}
output: ../results/wet_days
