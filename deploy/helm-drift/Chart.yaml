apiVersion: v2
name: helm-drift
description: Reports hand edits of Helm releases as they happen, and can repair them
type: application
version: 0.4.0
appVersion: 0.4.0
keywords: [helm, drift]
