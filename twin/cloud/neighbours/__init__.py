"""Neighbourhood searches at core points, on clouds of any size, with results written in the files' point order.

    (scans,) = opened([paths], written=0)
    cloud, results = stored(scans, folder / "cloud", pool, progress), Results(folder, "stage", blank_row)

    def work(block):  # on any worker, and maybe twice
        cores, around = cloud.patch(block), cloud.patch(block, margin=radius)
        return cores.index, a_kernel(cores.xyz, around, radius), a_note

    notes = list(results.find(work, blocks(cloud), pool))
    scans.write(path, scans.layout("command", added_fields), results, fill, pool)

A kernel calls `within`, `nearest` or `cylinder` of `search` at each core point, and `shape` on what they find.
`tree.patch_of` makes a patch of points that are already in memory.
"""
