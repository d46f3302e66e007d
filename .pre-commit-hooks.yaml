- id: pallas-fix
  name: pallas-fix
  description: Reports the faults that the source of Pallas kernels proves. Runs none of your code.
  entry: pallas-fix check --static
  language: python
  types: [python]
  require_serial: true

- id: pallas-fix-compile
  name: pallas-fix (compile)
  description: Runs the drivers in [tool.pallas-fix], and compiles the kernels that they launch.
  # From your own environment, because your drivers import your dependencies.
  entry: pallas-fix check --configured
  language: system
  types: [python]
  pass_filenames: false
