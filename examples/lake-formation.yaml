# A new role that may read a table, except for one column, and create tables at an S3 location.
# The sandbox has the table shop.orders. Elsewhere, name your own table and a registered location.
name: analytics

roles:
  analyst:
    trust: [glue.amazonaws.com]

lake_formation:
  see-shop:
    principal: analyst
    permissions: [DESCRIBE, CREATE_TABLE]
    database: { name: shop }
  read-orders:
    principal: analyst
    permissions: [SELECT]
    columns: { database: shop, table: orders, wildcard: true, excluded: [card] }
  raw-data:
    principal: analyst
    permissions: [DATA_LOCATION_ACCESS]
    data_location: { arn: "arn:aws:s3:::lake/raw" }
