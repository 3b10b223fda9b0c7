% Written by docs/write_options.py. Change the declarations, and run `make options`.
\name{elver_options}
\alias{elver_options}
\title{The named arguments of each function}
\description{
Give several values as a vector, \code{c("a", "b")}, and \code{NAME=VALUE} as a named
list or vector. A misspelt argument is an error that names it and the closest match.
}
\section{Functions that use a model}{\describe{
  \item{\code{server}}{\code{HOST:PORT}. Call this server.}
  \item{\code{registry}}{\code{URL}. With no server, work in this process on this database. Default: sqlite:///elver.db.}
  \item{\code{token}}{\code{TEXT}. Your access token.}
  \item{\code{ca_file}}{\code{FILE}. Use TLS, trusting this PEM certificate.}
}}
\section{elver_network}{\describe{
  \item{\code{sample}}{\code{NAME=FILE[:COL]}. From a raster or polygons: the mean over each segment's land or along its line, or the commonest class. End with :mean or :class to say which, :share=A,B for the share in those classes, :line to keep to the line, and :nodata=V,V for values that mean missing.}
  \item{\code{derive}}{\code{NAME=RULE:COL}. RULE is upstream_ or downstream_ with sum, mean, min or max.}
  \item{\code{basins}}{\code{KM}. Add \code{basin}: connected pieces of about this much river.}
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{id}}{\code{COL}. The lines' id. Default: theirs, or a new one.}
  \item{\code{topology}}{\code{OWN,DOWNSTREAM}. The columns of links. Default: a known product's, or else where the lines meet.}
  \item{\code{outlet}}{\code{ID[,ID]}. The last segment of a river.}
  \item{\code{length}}{\code{COL}. Default: a product's, or measured on the ground.}
  \item{\code{length_unit}}{\code{km|m}. Default: km.}
  \item{\code{area}}{\code{COL}. Each segment's own catchment area.}
  \item{\code{dem}}{\code{FILE[:UNIT]}. An elevation model, or a folder of its tiles. UNIT is such as m or ft.}
  \item{\code{catchments}}{\code{FILE[:COL]}. Or polygons with the network's id, or a grid of D8 flow directions.}
  \item{\code{buffer}}{\code{METRES}. Sample a strip this wide on each bank instead.}
  \item{\code{write_catchments}}{\code{OUT}. Write each segment's land as polygons, such as to land.gpkg.}
  \item{\code{barriers}}{\code{FILE[:LAYER]}. Points, or rows with a segment's id.}
  \item{\code{barrier_id}}{\code{COL}. Each barrier's own id. Default: its row.}
  \item{\code{passability}}{\code{COL}. From 0 to 1. Default: a column of that name, or 0.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_snap}{\describe{
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{id}}{\code{COL}. The lines' id. Default: theirs, or a new one.}
  \item{\code{network_layer}}{\code{NAME}. The network's layer.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_connectivity}{\describe{
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{id}}{\code{COL}. The lines' id. Default: theirs, or a new one.}
  \item{\code{topology}}{\code{OWN,DOWNSTREAM}. The columns of links. Default: a known product's, or else where the lines meet.}
  \item{\code{outlet}}{\code{ID[,ID]}. The last segment of a river.}
  \item{\code{length}}{\code{COL}. Default: a product's, or measured on the ground.}
  \item{\code{length_unit}}{\code{km|m}. Default: km.}
  \item{\code{area}}{\code{COL}. Each segment's own catchment area.}
  \item{\code{barriers}}{\code{FILE[:LAYER]}. Points, or rows with a segment's id.}
  \item{\code{barrier_id}}{\code{COL}. Each barrier's own id. Default: its row.}
  \item{\code{passability}}{\code{COL}. From 0 to 1. Default: a column of that name, or 0.}
  \item{\code{habitat}}{\code{COL}. Weight each km by this, such as richness.}
  \item{\code{budget}}{\code{N[,N...]}. Find the best set of barriers to fix for each of these amounts.}
  \item{\code{cost}}{\code{COL}. Blank if it cannot be fixed. Default: each costs 1.}
  \item{\code{for_}}{\code{potamodromous|diadromous}. The fish to plan for. Default: diadromous.}
  \item{\code{report}}{\code{OUT}. Draw the plan and the river: a page (.html) or a figure (.png, .svg, .pdf).}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_score}{\describe{
  \item{\code{request_id}}{\code{TEXT}. Repeating it returns the first result.}
  \item{\code{set}}{\code{COL=VALUE}. Give a column one value in every row.}
  \item{\code{shift}}{\code{COL=DELTA}. Change a column by a number, or as in -20\%.}
  \item{\code{where}}{\code{COL=VALUE}. Confine the changes. Commas give several values.}
  \item{\code{remove_barrier}}{\code{ID}. One of the network's barriers, or all.}
  \item{\code{length}}{\code{COL}. Total in km. Default: as the network recorded.}
  \item{\code{length_unit}}{\code{km|m}. Default: km.}
  \item{\code{by}}{\code{COL}. Give totals for each value, such as catchment.}
  \item{\code{plan}}{\code{FILE[:BUDGET]}. Remove the barriers of a plan that \code{connectivity} wrote.}
  \item{\code{future}}{\code{FILE[:LAYER]}. A table or grids with new values for some columns.}
  \item{\code{scale}}{\code{response|link}. The scale. Default: response.}
  \item{\code{threshold}}{\code{RULE|X}. Where presence begins: a stored rule, or a number. Default: max_tss.}
  \item{\code{presence}}{\code{TRUE}. Add presence (1) or absence (0).}
  \item{\code{mess}}{\code{TRUE}. Add MESS similarity and its limiting predictor.}
  \item{\code{contributions}}{\code{TRUE}. Add each predictor's share of the result.}
  \item{\code{rename}}{\code{OLD=NEW}. Read the file's OLD as the model's NEW. The output keeps OLD.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{output_layer}}{\code{NAME}. Default: the output file's name.}
  \item{\code{xy}}{\code{EASTING,NORTHING}. Make points from two columns.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{classes}}{\code{BAND=1:A,2:B}. The names of a raster's class codes.}
  \item{\code{dask}}{\code{ADDRESS}. Score Parquet partitions on this scheduler.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_predict}{\describe{
  \item{\code{network}}{\code{NAME}. The stored network, such as waikato or waikato@live.}
  \item{\code{within}}{\code{METRES}. How far a point may be from its river. Default: 200.}
  \item{\code{xy}}{\code{EASTING,NORTHING}. The places' coordinates, if not lon and lat.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{set}}{\code{COL=VALUE}. Give a column one value in every row.}
  \item{\code{shift}}{\code{COL=DELTA}. Change a column by a number, or as in -20\%.}
  \item{\code{where}}{\code{COL=VALUE}. Confine the changes. Commas give several values.}
  \item{\code{remove_barrier}}{\code{ID}. One of the network's barriers, or all.}
  \item{\code{plan}}{\code{FILE[:BUDGET]}. Remove the barriers of a plan that \code{connectivity} wrote.}
  \item{\code{scale}}{\code{response|link}. The scale. Default: response.}
  \item{\code{threshold}}{\code{RULE|X}. Where presence begins: a stored rule, or a number. Default: max_tss.}
  \item{\code{presence}}{\code{TRUE}. Add presence (1) or absence (0).}
  \item{\code{mess}}{\code{TRUE}. Add MESS similarity and its limiting predictor.}
  \item{\code{contributions}}{\code{TRUE}. Add each predictor's share of the result.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_copy}{\describe{
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{output_layer}}{\code{NAME}. Default: the output file's name.}
  \item{\code{xy}}{\code{EASTING,NORTHING}. Make points from two columns.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}, or of lines as text.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_show}{\describe{
  \item{\code{layer}}{\code{NAME}. The layer of a file.}
}}
\section{elver_train}{\describe{
  \item{\code{request_id}}{\code{TEXT}. Repeating it returns the first result.}
  \item{\code{config}}{\code{FILE.toml}. Settings, which flags override.}
  \item{\code{response}}{\code{COL}. The column to predict. Several give a model each, called NAME-COL.}
  \item{\code{predictors}}{\code{A,B}. The predictors. Default: all that may describe habitat.}
  \item{\code{exclude}}{\code{A,B}. Columns not to use.}
  \item{\code{visit_columns}}{\code{A,B}. What describes a visit and not its place, or none. Default: method, effort and time.}
  \item{\code{detection}}{\code{A,B}. Fit an occupancy model to repeat visits: what affects detection on a visit, or none.}
  \item{\code{occasion}}{\code{COL}. With \code{detection}, what parts a place's visits, or none. Default: the year.}
  \item{\code{categorical}}{\code{A,B}. Predictors to read as classes although they hold numbers.}
  \item{\code{weight}}{\code{COL}. Site weights.}
  \item{\code{offset}}{\code{COL}. An offset on the link scale, such as log effort.}
  \item{\code{nodata}}{\code{COL=VALUE}. A value that means missing.}
  \item{\code{label}}{\code{COL=TEXT}. What reports and maps call a predictor or the response.}
  \item{\code{unit}}{\code{COL=TEXT}. Its unit, such as km.}
  \item{\code{xy}}{\code{X,Y}. The surveys' coordinates, to snap to the lines. With no network they make spatial folds, which \code{none} turns off.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{network}}{\code{FILE}. Take predictors from here, by \code{xy} or \code{id}.}
  \item{\code{network_layer}}{\code{NAME}. The network's layer.}
  \item{\code{network_id}}{\code{COL}. The network's name for \code{id}, where it differs.}
  \item{\code{balance}}{\code{TRUE}. Weight background points to equal the presences.}
  \item{\code{presence_only}}{\code{TRUE}. There are no absences, only background: model relative suitability.}
  \item{\code{species}}{\code{COL}. DATA has a row for each species recorded.}
  \item{\code{visit}}{\code{COL[,COL]}. What tells visits apart. A species is absent from those that did not record it.}
  \item{\code{visits}}{\code{FILE}. Every visit, with the empty ones.}
  \item{\code{no_catch}}{\code{LABEL}. The species of a visit that caught nothing.}
  \item{\code{background}}{\code{FILE}. For presence-only records, a table or grids. Default: the network.}
  \item{\code{species_group}}{\code{COL}. Correct for where recorders went within these groups. Default: all species.}
  \item{\code{only}}{\code{A,B}. Model only these species.}
  \item{\code{family}}{\code{bernoulli|gaussian|poisson|laplace|adaboost}. The loss. Default: as the response suggests.}
  \item{\code{kind}}{\code{brt|tree|bagging|forest|gam|ridge|hurdle|average|auto}. The kind of model. Default: brt.}
  \item{\code{tree_complexity}}{\code{N}. Splits in each boosted tree. Default: 1 to 5, by sample size.}
  \item{\code{learning_rate}}{\code{X}. Shrinkage. Default: slow enough for 1,000 trees.}
  \item{\code{bag_fraction}}{\code{X}. Share of rows drawn for each boosted tree. Default: 0.5.}
  \item{\code{trees}}{\code{N}. A fixed number of trees. Default: by cross-validation; 500 for bagging and forests.}
  \item{\code{min_node_size}}{\code{N}. Fewest rows on each side of a split. Default: 10 for boosting; see the methods page.}
  \item{\code{monotone}}{\code{A=+,B=-}. Make the response only rise or only fall.}
  \item{\code{split_predictors}}{\code{N}. Predictors a forest tries at each split. Default: the square root, or a third.}
  \item{\code{random_cuts}}{\code{TRUE}. Try one random cut of each predictor: extra trees.}
  \item{\code{prune}}{\code{X}. A leaf's cost in mean squared error. Default: by cross-validation.}
  \item{\code{linear}}{\code{TRUE}. Straight terms only: a GLM.}
  \item{\code{members}}{\code{KIND[:SETTING=VALUE]}. The models to average. Default: brt,forest,gam.}
  \item{\code{combine}}{\code{mean|vote|skill|stack}. How members are combined. Default: mean.}
  \item{\code{tune}}{\code{TRUE}. Search tree complexity, learning rate and bag fraction.}
  \item{\code{grid}}{\code{SETTING=A/B}. Values to search; implies \code{tune}.}
  \item{\code{simplify}}{\code{TRUE}. Drop predictors that do not help.}
  \item{\code{id}}{\code{COL}. The segment id. Its surveys stay in one fold.}
  \item{\code{group}}{\code{COL}. Rows that share this value stay in one fold.}
  \item{\code{folds}}{\code{N}. Cross-validation folds; 0 skips it. Default: 10.}
  \item{\code{bootstrap}}{\code{N}. Refits that give lower and upper bounds.}
  \item{\code{interval}}{\code{PERCENT}. How often the bounds should hold the truth. Default: 90.0.}
  \item{\code{keep_weak}}{\code{TRUE}. Store a model that fails the test of skill, marked as weak.}
  \item{\code{seed}}{\code{N}. Seed for folds and samples. Default: 2008.}
  \item{\code{topology}}{\code{OWN,DOWNSTREAM}. The network's links. Folds are then whole sub-catchments.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{rename}}{\code{OLD=NEW}. Read the file's column OLD as NEW.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_retrain}{\describe{
  \item{\code{request_id}}{\code{TEXT}. Repeating it returns the first result.}
  \item{\code{promote}}{\code{ALIAS}. Take this alias, if no worse than its holder.}
  \item{\code{test}}{\code{DATA}. Trusted surveys to judge that on.}
  \item{\code{test_response}}{\code{COL}. Their response, if it has another name.}
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{network}}{\code{FILE}. Take predictors from here, by \code{xy} or \code{id}.}
  \item{\code{network_layer}}{\code{NAME}. The network's layer.}
  \item{\code{network_id}}{\code{COL}. The network's name for \code{id}, where it differs.}
  \item{\code{species}}{\code{COL}. DATA has a row for each species recorded.}
  \item{\code{visit}}{\code{COL[,COL]}. What tells visits apart. A species is absent from those that did not record it.}
  \item{\code{visits}}{\code{FILE}. Every visit, with the empty ones.}
  \item{\code{no_catch}}{\code{LABEL}. The species of a visit that caught nothing.}
  \item{\code{background}}{\code{FILE}. For presence-only records, a table or grids. Default: the network.}
  \item{\code{species_group}}{\code{COL}. Correct for where recorders went within these groups. Default: all species.}
  \item{\code{topology}}{\code{OWN,DOWNSTREAM}. The network's links. Folds are then whole sub-catchments.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{rename}}{\code{OLD=NEW}. Read the file's column OLD as NEW.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_evaluate}{\describe{
  \item{\code{response}}{\code{COL}. The observations. Default: as in training.}
  \item{\code{set}}{\code{COL=VALUE}. Give a column one value in every row.}
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{network}}{\code{FILE}. Take predictors from here, by \code{xy} or \code{id}.}
  \item{\code{network_layer}}{\code{NAME}. The network's layer.}
  \item{\code{network_id}}{\code{COL}. The network's name for \code{id}, where it differs.}
  \item{\code{id}}{\code{COL}. The segment id. Default: as in training.}
  \item{\code{species}}{\code{COL}. DATA has a row for each species recorded.}
  \item{\code{visit}}{\code{COL[,COL]}. What tells visits apart. A species is absent from those that did not record it.}
  \item{\code{visits}}{\code{FILE}. Every visit, with the empty ones.}
  \item{\code{no_catch}}{\code{LABEL}. The species of a visit that caught nothing.}
  \item{\code{background}}{\code{FILE}. For presence-only records, a table or grids. Default: the network.}
  \item{\code{species_group}}{\code{COL}. Correct for where recorders went within these groups. Default: all species.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{rename}}{\code{OLD=NEW}. Read the file's column OLD as NEW.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_trend}{\describe{
  \item{\code{seed}}{\code{N}. Seed for folds and samples.}
  \item{\code{time}}{\code{COL}. The year or date of each visit.}
  \item{\code{response}}{\code{COL}. Presence or a count. Several give a trend each.}
  \item{\code{predictors}}{\code{A,B}. What to adjust for. Default: habitat, coordinates, method and effort.}
  \item{\code{exclude}}{\code{A,B}. Columns not to use.}
  \item{\code{visit_columns}}{\code{A,B}. What describes a visit and not its place, or none. Default: method, effort and time.}
  \item{\code{categorical}}{\code{A,B}. Predictors to read as classes although they hold numbers.}
  \item{\code{weight}}{\code{COL}. Site weights.}
  \item{\code{offset}}{\code{COL}. An offset on the link scale, such as log effort.}
  \item{\code{nodata}}{\code{COL=VALUE}. A value that means missing.}
  \item{\code{family}}{\code{bernoulli|poisson}. Presence, or counts. Default: by the data.}
  \item{\code{group}}{\code{COL}. Larger groups, such as rivers, whose sites change together.}
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{network}}{\code{FILE}. Take predictors from here, by \code{xy} or \code{id}.}
  \item{\code{network_layer}}{\code{NAME}. The network's layer.}
  \item{\code{network_id}}{\code{COL}. The network's name for \code{id}, where it differs.}
  \item{\code{id}}{\code{COL}. The site or segment. Its visits are compared with each other.}
  \item{\code{species}}{\code{COL}. DATA has a row for each species recorded.}
  \item{\code{visit}}{\code{COL[,COL]}. What tells visits apart. A species is absent from those that did not record it.}
  \item{\code{visits}}{\code{FILE}. Every visit, with the empty ones.}
  \item{\code{no_catch}}{\code{LABEL}. The species of a visit that caught nothing.}
  \item{\code{only}}{\code{A,B}. Only these species.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{rename}}{\code{OLD=NEW}. Read the file's column OLD as NEW.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_explain}{\describe{
  \item{\code{predictors}}{\code{A,B}. Give these curves in full.}
  \item{\code{points}}{\code{N}. Points along each curve. Default: 100.}
  \item{\code{parts}}{\code{A,B}. Any of permutation, curves, interactions, surfaces, fits, performance, ranges. Default: all.}
  \item{\code{pair}}{\code{A,B}. A pair to give a surface for. Default: the four that interact most.}
}}
\section{elver_report}{\describe{
  \item{\code{width}}{\code{COL}. Size lines or points by this, such as flow.}
  \item{\code{map}}{\code{FILE}. What \code{score} wrote.}
  \item{\code{pair}}{\code{A,B}. A pair to give a surface for. Default: the four that interact most.}
  \item{\code{figures}}{\code{DIR}. Also save each figure here, and its CSV.}
  \item{\code{format}}{\code{png,svg,pdf}. The formats for \code{figures}. Default: png.}
  \item{\code{layer}}{\code{NAME}. The layer of the scored file to draw.}
  \item{\code{xy}}{\code{X,Y}. Place the rows by two columns, if they have no geometry.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_map}{\describe{
  \item{\code{width}}{\code{COL}. Size lines or points by this, such as flow.}
  \item{\code{column}}{\code{COL}. Colour by this. Default: prediction, or richness.}
  \item{\code{sites}}{\code{FILE}. Show where these surveys were.}
  \item{\code{id}}{\code{COL}. The segment id. Default: as in training.}
  \item{\code{layer}}{\code{NAME}. The layer of the scored file to draw.}
  \item{\code{xy}}{\code{X,Y}. Place SCORED or \code{sites}, if it has no geometry.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_compare}{\describe{
  \item{\code{test}}{\code{DATA}. Surveys to evaluate them all on.}
  \item{\code{response}}{\code{COL}. The observations. Default: as in training.}
  \item{\code{set}}{\code{COL=VALUE}. Give a column one value in every row.}
  \item{\code{xy}}{\code{X,Y}. The points' coordinates, to snap to the lines.}
  \item{\code{crs}}{\code{EPSG:CODE}. The coordinate system of \code{xy}.}
  \item{\code{within}}{\code{METRES}. Leave out points further off. Default: 200.}
  \item{\code{network}}{\code{FILE}. Take predictors from here, by \code{xy} or \code{id}.}
  \item{\code{network_layer}}{\code{NAME}. The network's layer.}
  \item{\code{network_id}}{\code{COL}. The network's name for \code{id}, where it differs.}
  \item{\code{id}}{\code{COL}. The segment id. Default: as in training.}
  \item{\code{species}}{\code{COL}. DATA has a row for each species recorded.}
  \item{\code{visit}}{\code{COL[,COL]}. What tells visits apart. A species is absent from those that did not record it.}
  \item{\code{visits}}{\code{FILE}. Every visit, with the empty ones.}
  \item{\code{no_catch}}{\code{LABEL}. The species of a visit that caught nothing.}
  \item{\code{background}}{\code{FILE}. For presence-only records, a table or grids. Default: the network.}
  \item{\code{species_group}}{\code{COL}. Correct for where recorders went within these groups. Default: all species.}
  \item{\code{layer}}{\code{NAME}. The layer or sheet to read.}
  \item{\code{rename}}{\code{OLD=NEW}. Read the file's column OLD as NEW.}
  \item{\code{encoding}}{\code{[FILE=]NAME}. Of text that is not Unicode. Default: windows-1252.}
  \item{\code{header_line}}{\code{[FILE=]N}. The line that names the columns.}
  \item{\code{separator}}{\code{[FILE=]NAME}. Between cells: comma, semicolon, tab, space or bar.}
}}
\section{elver_promote}{\describe{
  \item{\code{expect}}{\code{N}. Only if the alias now points to version N; 0 for only if it is new.}
}}
\section{elver_import}{\describe{
  \item{\code{name}}{\code{TEXT}. The model to add it to. Default: the one it came from, or the file's name.}
}}
