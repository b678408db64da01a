name: uqdyn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - joblib>=1.4
  - matplotlib-base>=3.9
  - mypy>=1.14
  - nbformat>=5.10
  - nbval>=0.11
  - numba>=0.61
  - numpy>=2.1
  - pandas>=2.2
  - papermill>=2.6
  - pytest>=8.3
  - pytorch-cpu>=2.6
  - ruff>=0.9
  - safetensors>=0.4.3
  - scipy>=1.14
  - seaborn-base>=0.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - xarray>=2024.10
  - pip
  - pip:
      - scoringrules>=0.8
      - --editable .
