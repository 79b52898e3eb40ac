image: nginx:1.29
replicas: 2
memory: 512Mi
currency: EUR
