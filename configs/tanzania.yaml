# Tanzania's short rains from a model hindcast, NINO3.4 and a trend.
# gridsel downloads the files into its cache. The rainfall is CHC's CHIRPS and COLA's, from the test data of PyELM-MME.
predictand:
  # These are observations, despite the file's name.
  path: https://raw.githubusercontent.com/kjhall01/PyELM-MME/2dfab7a865d56d72a7e8c82841b13652cca64a4c/test_data/hindcasts/chirps_hindcast.nc
  season: OND
  how: total               # the file holds mm/day
predictors:
  COLA:
    path:
      - https://raw.githubusercontent.com/kjhall01/PyELM-MME/2dfab7a865d56d72a7e8c82841b13652cca64a4c/test_data/hindcasts/cola_hindcast.nc
      - https://raw.githubusercontent.com/kjhall01/PyELM-MME/2dfab7a865d56d72a7e8c82841b13652cca64a4c/test_data/forecasts/cola_forecast.nc
    how: total
  NINO3.4:
    path: https://www.cpc.ncep.noaa.gov/data/indices/oni.ascii.txt
    column: ANOM
    season: JJA
  trend: {kind: trend}
skill: {}
forecast: {year: 2019}
output: ../results/tanzania
