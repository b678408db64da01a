project:
  type: website
  output-dir: build/site
  render: [/README.md, /notebooks/*.ipynb, /docs/*.md, /data/README.md]
  post-render: docs/offline.py

website:
  title: uqdyn
  search: true
  page-navigation: true
  sidebar:
    style: docked
    contents:
      - { text: Home, href: README.md }
      - notebooks/00_start_here.ipynb
      - section: UP-dROM
        contents:
          - notebooks/01_wake_solver.ipynb
          - notebooks/02_bifurcation.ipynb
          - notebooks/03_single_flow.ipynb
          - notebooks/04_parametrisation.ipynb
          - notebooks/05_uncertainty_in_space_and_time.ipynb
          - notebooks/06_uncertainty_in_parameter_space.ipynb
          - notebooks/07_adaptive_sampling.ipynb
          - notebooks/08_kuramoto_sivashinsky.ipynb
      - section: The hybrid Transformer
        contents:
          - notebooks/10_dsmts_data.ipynb
          - notebooks/11_hybrid_model.ipynb
          - notebooks/12_baselines.ipynb
          - notebooks/13_calibration.ipynb
          - notebooks/14_robustness.ipynb
          - notebooks/15_ablations_and_cost.ipynb
      - section: Beyond the papers
        contents:
          - notebooks/20_calibrated_rom.ipynb
          - notebooks/21_sampling_and_sensors.ipynb
          - notebooks/22_forecasting_limit.ipynb
          - notebooks/23_real_data.ipynb
          - notebooks/30_your_snapshots.ipynb
          - notebooks/31_your_time_series.ipynb
      - section: Manual
        contents:
          - docs/reproducing.md
          - docs/differences.md
          - docs/your-data.md
          - docs/python.md
          - docs/performance.md
          - docs/architecture.md
          - docs/solver.md
          - data/README.md

execute:
  enabled: false

format:
  html:
    html-math-method: mathml
    toc: true
    grid:
      body-width: 1050px
