# June rainfall at stations in New York State, from NINO3.4 and the NAO.
# gridsel downloads the files into its cache. The stations are NOAA's GHCN, from the test data of IRI's PyCPT.
predictand:
  path: https://raw.githubusercontent.com/iri-pycpt/pycpt/4b3e7e0d183d4dde9693524aa497315451586b8b/cpt-io/tests/data/GHCN_Jun_cptv10.tsv
  season: Jun
predictors:
  NINO3.4:
    path: https://www.cpc.ncep.noaa.gov/data/indices/oni.ascii.txt
    column: ANOM
    months_before: 3
  NAO:
    path: https://psl.noaa.gov/data/correlation/nao.data
    months_before: 3
output: ../results/ghcn_stations
