# The generator's custom kind. Its newer version has one more field, with a default.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.parity.test}
spec:
  group: parity.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: &fields
                size: {type: integer, default: 1}
                port: {x-kubernetes-int-or-string: true}
                note: {type: string}
                tags: {type: array, items: {type: string}}
                routes:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items: &entry {type: object, required: [name], properties: {name: {type: string}, weight: {type: integer, default: 1}}}
                steps: {type: array, items: *entry}
                source:
                  type: object
                  maxProperties: 1
                  properties:
                    git: &address {type: object, properties: {url: {type: string}, interval: {type: string, default: 1m}}}
                    oci: *address
                config: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                <<: *fields
                policy: {type: string, default: deny}
