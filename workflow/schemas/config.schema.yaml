$schema: "https://json-schema.org/draft/2020-12/schema"
description: The benchmark's config. config/README.md explains each key.
type: object
additionalProperties: false

$defs:
  name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]*$"}
  names: {type: array, items: {$ref: "#/$defs/name"}, uniqueItems: true}
  models: {type: array, items: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.:-]*$"}, uniqueItems: true}
  table: {type: string}
  count: {type: integer, minimum: 1}
  value: {type: [number, string, boolean]}
  range: {type: array, minItems: 2, maxItems: 2, items: {type: number, exclusiveMinimum: 0}}
  settings: {type: object, additionalProperties: {$ref: "#/$defs/value"}}
  grid:
    type: object
    additionalProperties:
      anyOf:
        - $ref: "#/$defs/value"
        - {type: array, minItems: 1, items: {anyOf: [{$ref: "#/$defs/value"}, {$ref: "#/$defs/settings"}]}}

properties:
  results: {type: string, minLength: 1}
  datasets: {$ref: "#/$defs/names", minItems: 1}
  models: {$ref: "#/$defs/models", minItems: 1}
  seeds: {$ref: "#/$defs/count"}
  compare_with: {type: string}
  max_epochs: {type: [integer, "null"], minimum: 1}
  screen_epochs: {type: integer, minimum: 0}
  screen_keep: {$ref: "#/$defs/count"}
  screen_each: {type: [string, "null"]}
  data:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        path: {type: string}
        format: {enum: [facts, triples]}
        separator: {type: string}
        encoding: {type: string}
        sheet: {type: string}
        header: {type: boolean}
        row_ids: {type: boolean}
        relation: {type: string}
        relation_column: {$ref: "#/$defs/count"}
        like: {$ref: "#/$defs/name"}
        elementary: {$ref: "#/$defs/count"}
        entities: {$ref: "#/$defs/count"}
        relations:
          type: array
          items: {type: array, minItems: 2, maxItems: 2, prefixItems: [{type: integer}, {type: [number, string]}]}
        hard: {type: boolean}
        derived: {type: integer, minimum: 0}
        seed: {type: integer, minimum: 0}
      dependentSchemas:
        path:
          propertyNames:
            enum: [path, format, separator, encoding, sheet, header, row_ids, relation, relation_column, seed]
      dependentRequired:
        format: [path]
        separator: [path]
        encoding: [path]
        sheet: [path]
        header: [path]
        row_ids: [path]
        relation: [path]
        relation_column: [path]
  grids:
    type: object
    additionalProperties: {$ref: "#/$defs/grid"}
  retune:
    type: object
    additionalProperties: false
    properties:
      trials: {type: integer, minimum: 0, maximum: 10000}
      trials_for: {type: object, additionalProperties: {$ref: "#/$defs/count", maximum: 10000}}
      epochs: {type: array, minItems: 1, items: {$ref: "#/$defs/count"}}
      space:
        type: object
        additionalProperties: false
        properties:
          lr_factor: {$ref: "#/$defs/range"}
          dim: {type: array, minItems: 1, items: {$ref: "#/$defs/count"}}
          dropout: {type: array, minItems: 2, maxItems: 2, items: {type: number, minimum: 0, maximum: 0.95}}
          norm_penalty: {$ref: "#/$defs/range"}
          negatives: {$ref: "#/$defs/range"}
          margin: {$ref: "#/$defs/range"}
          loss: {type: array, minItems: 1, items: {type: string}}
  overrides:
    type: array
    items:
      type: object
      additionalProperties: false
      properties:
        table: {anyOf: [{$ref: "#/$defs/table"}, {type: array, items: {$ref: "#/$defs/table"}}]}
        dataset: {anyOf: [{$ref: "#/$defs/name"}, {$ref: "#/$defs/names"}]}
        model: {anyOf: [{type: string}, {$ref: "#/$defs/models"}]}
        group: {type: [string, integer, array], items: {type: [string, integer]}}
        seeds: {$ref: "#/properties/seeds"}
        max_epochs: {$ref: "#/properties/max_epochs"}
        screen_epochs: {$ref: "#/properties/screen_epochs"}
        screen_keep: {$ref: "#/properties/screen_keep"}
        screen_each: {$ref: "#/properties/screen_each"}
        remark: {type: string}
        grid: {$ref: "#/$defs/grid"}
  last_overrides: {$ref: "#/properties/overrides"}
  left_out:
    type: object
    propertyNames: {$ref: "#/$defs/table"}
    additionalProperties: {type: array, items: {type: [string, array], items: {type: string}}, uniqueItems: true}
  small_sampling: {$ref: "#/$defs/settings"}
  algebra_datasets: {$ref: "#/$defs/names"}
  beyond_only_datasets: {$ref: "#/$defs/names"}
  beyond:
    type: object
    additionalProperties:
      type: object
      required: [model]
      properties: {datasets: {$ref: "#/$defs/names"}}
      additionalProperties: {type: [string, number, boolean]}
  hard_datasets: {$ref: "#/$defs/names"}
  ablation_dataset: {$ref: "#/$defs/name"}
  nonlinearities: {type: array, items: {enum: [sigmoid, tanh, exponent]}, uniqueItems: true}
  window_counts: {type: array, items: {$ref: "#/$defs/count"}, uniqueItems: true}
