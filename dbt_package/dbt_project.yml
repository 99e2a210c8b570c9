name: selbias_checks
config-version: 2
require-dbt-version: [">=1.10.0", "<2.0.0"]
macro-paths: [macros]
