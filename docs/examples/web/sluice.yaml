# To try it without a model, run: sluice simulate --listen 127.0.0.1:8000
providers:
  local: {base_url: "http://127.0.0.1:8000/v1", limits: {concurrency: 4}}
models:
  analyst: [{provider: local}]
keys:
  - {key: "${SLUICE_KEY}", tenant: web}
cors:
  origins: ["http://127.0.0.1:3000"]
