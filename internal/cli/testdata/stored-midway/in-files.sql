-- Its home is a folder, whose manifest lists the pieces of state.
SET 'pipeline.name' = 'in files';
INSERT INTO firsts SELECT shop, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY pt) = 1;
