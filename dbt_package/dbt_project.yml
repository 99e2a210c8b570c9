name: selbias_checks
config-version: 2
require-dbt-version: [">=1.10.8", "<3.0.0"]
macro-paths: [macros]
