apiVersion: 1
providers:
  - name: elver
    type: file
    options:
      path: /etc/elver
