apiVersion: v2
name: shop
description: A small web shop to try helm-drift on
version: 1.0.0
